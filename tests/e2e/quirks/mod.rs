//! What Proxmox does that its API does not promise: races, rewritten values, and misleading refusals.

mod failed_creates;
mod free_text;
mod orphans;
mod races;
mod release_9_2;
mod spellings;
mod switch;
