//! Rules for the provider's source that the compiler cannot check. `docs/architecture.md` gives their reasons.

mod layers;
mod names;
mod source;
