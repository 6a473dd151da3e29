//! Scheduled backups.

use super::AUDIT;
use crate::context::ServedDataSource;
use crate::engine::{Draft, Hooks, ID, Lookup, Object};
use crate::table::kind::{CONFIG_ID, Flag, Int, Line, OneOf, Text, WORD_LIST, Words};
use crate::table::text::Note;
use crate::table::{Attr, Kind, Pairs, Slots, Spec, Syntax, block, field, identifier, key, local, toggle};

const fn setting(name: &'static str, kind: &'static dyn Kind, implied: &'static str, doc: &'static str) -> Attr {
    key(name, kind, name, doc).also_computed().implied(implied)
}

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    identifier("id", &CONFIG_ID, "The name of the job."),
    key("schedule", &Line, "schedule", "When the job runs, such as `sun 01:00`.").required(),
    key("storage", &Text, "storage", "The storage that gets the backups.").required(),
    toggle("enabled", "enabled", true, "Whether the job runs."),
    toggle("repeat_missed", "repeat-missed", false, "Make up for a run that was missed."),
    toggle("all", "all", false, "Back up every guest.").quiet(),
    key("vmid", &WORD_LIST, "vmid", "In place of `all`: the vmids to back up."),
    key("pool", &Text, "pool", "In place of `all`: the pool to back up."),
    key("exclude", &WORD_LIST, "exclude", "With `all`: the vmids to leave out."),
    key("comment", &Note::UNICODE, "comment", "A note."),
    key("notification_mode", &OneOf(&["auto", "legacy-sendmail", "notification-system"]), "notification-mode", "Whether the report goes to `mailto` or through the notification matchers.").also_computed().implied("auto"),
    key("node", &Text, "node", "Back up only the guests on this node."),
    setting("mode", &OneOf(&["snapshot", "suspend", "stop"]), "snapshot", "What happens to a guest while it is backed up."),
    setting("compress", &OneOf(&["0", "1", "gzip", "lzo", "zstd"]), "0", "The compression."),
    key("pigz", &Int::ANY, "pigz", "The threads for gzip. 1 is half of the cores."),
    key("zstd", &Int::ANY, "zstd", "The threads for zstd. 0 is half of the cores."),
    setting("bwlimit", &Int::at_least(0), "0", "The most KiB per second. 0 is no limit."),
    setting("ionice", &Int::within(0, 8), "7", "The I/O priority of the backup. With 8, the backup reads and writes only when the disk is idle."),
    key("lockwait", &Int::at_least(0), "lockwait", "Minutes to wait for another backup on the node."),
    key("stopwait", &Int::at_least(0), "stopwait", "Minutes to wait for a guest to stop."),
    key("exclude_path", &Words::ordered(&Text, "\n"), "exclude-path", "Paths to leave out of containers."),
    toggle("stdexcludes", "stdexcludes", true, "Leave out temporary files and logs."),
    key("notes_template", &Note::BYTES.keeping_zero(), "notes-template", "The note on each backup, in which `{{guestname}}` and the like are filled in."),
    toggle("protected", "protected", false, "Keep the backups from being pruned or deleted."),
    toggle("remove", "remove", true, "Prune old backups after a run."),
    key("prune_backups", &Pairs(&Text, '=', ','), "prune-backups", "How many backups to keep, such as `{ keep-daily = 7 }`.").also_computed(),
    key("maxfiles", &Int::at_least(1), "maxfiles", "How many backups to keep.").until(9, 2).deprecated("Use `prune_backups`."),
    key("mailto", &WORD_LIST, "mailto", "Who gets the report."),
    setting("mailnotification", &OneOf(&["always", "failure"]), "always", "When the report is sent."),
    key("pbs_change_detection_mode", &OneOf(&["legacy", "data", "metadata"]), "pbs-change-detection-mode", "How a backup server finds a container's changed files."),
    key("script", &Line, "script", "A program that runs at each stage. Only root@pam may set it."),
    key("tmpdir", &Line, "tmpdir", "A folder for temporary files. Only root@pam may set it."),
    local("starttime", &Text, "Has no effect.").deprecated("Proxmox refuses it beside `schedule`, so it is never sent. Put the time in `schedule`."),
    block("fleecing", Slots::Device("fleecing"), FLEECING, "Fleecing: keep a VM's old blocks on a fast storage, so that its writes need not wait for the backup.").written_as(Syntax::Object),
    block("performance", Slots::Device("performance"), PERFORMANCE, "Tuning.").written_as(Syntax::Object),
];

#[rustfmt::skip]
const FLEECING: &[Attr] = &[
    field("enabled", &Flag, "enabled", "Turn fleecing on.").main().also_computed().implied("0"),
    field("storage", &Text, "storage", "A fast storage for the old blocks."),
];

#[rustfmt::skip]
const PERFORMANCE: &[Attr] = &[
    field("max_workers", &Int::within(1, 256), "max-workers", "How many reads of a VM run at once."),
    field("pbs_entries_max", &Int::at_least(1), "pbs-entries-max", "How many files of a container are kept in memory."),
];

const SPEC: Spec = Spec {
    names: &["proxmox_backup_job"],
    doc: "A scheduled backup.",
    attrs: TABLE,
    import_id: Some("nightly"),
    privileges: "`Sys.Modify` and `Sys.Audit` on `/`, and `Datastore.Allocate` on the storage.",
};

pub static JOB: Object = Object::member(SPEC, "backup job", "/cluster/backup/{id}", "id")
    .arrays(&["exclude-path"])
    .always_sends(&["storage"])
    .hooks(&Job);

struct Job;

impl Hooks for Job {
    /// Proxmox would refuse a new job without guests only at apply.
    fn plan(&self, draft: &mut Draft<'_>) {
        let may_name_guests = |name| {
            let value = draft.planned.get(name);
            value.has_unknown() || value.is_true() || value.as_text().is_some() || !value.items().is_empty()
        };
        if draft.prior.is_null() && !["vmid", "all", "pool", "exclude"].into_iter().any(may_name_guests) {
            draft.refuse("vmid", "The job has no guests. Set `vmid`, `pool` or `all = true`.");
        }
    }
}

pub fn data_sources() -> Vec<ServedDataSource> {
    let all = Lookup::list(&JOB, &["proxmox_backup_jobs"], "Every backup job, sorted by name.", AUDIT);
    vec![all.id(ID, "backup_jobs").entries("jobs", Syntax::List, "The jobs.").serve()]
}
