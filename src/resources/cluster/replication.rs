//! Storage replication.

use std::time::Duration;

use async_trait::async_trait;
use pve::Deadline;

use crate::context::ServedDataSource;
use crate::engine::{Hooks, Lookup, Object, Target, both_names};
use crate::resources::guest::FiledUnderGuest;
use crate::table::kind::{Decimal, Int, Line, OneOf, Pattern, Text};
use crate::table::text::Note;
use crate::table::{Attr, Spec, Syntax, identifier, key, shown, toggle};

/// Proxmox removes a job at its next turn, which comes within a minute unless another job is running.
const REMOVAL_TIMEOUT: Duration = Duration::from_secs(30 * 60);

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    identifier("id", &Pattern(r"[1-9]\d{2,8}-\d{1,9}", "a vmid and a number, such as `100-0`"), "The guest's vmid and the job's number."),
    key("target", &Text, "target", "The node that gets the copy.").required().replaces(),
    key("type", &OneOf(&["local"]), "type", "The kind of job.").required().replaces(),
    key("schedule", &Line, "schedule", "When the job runs.").also_computed().implied("*/15"),
    key("rate", &Decimal(f64::INFINITY), "rate", "The most MB per second."),
    toggle("disable", "disable", false, "Pause the job.").quiet(),
    key("comment", &Note::UNICODE, "comment", "A note."),
    shown("guest", &Int::ANY, "guest", "The guest's vmid."),
    shown("jobnum", &Int::ANY, "jobnum", "The job's number."),
    shown("source", &Text, "source", "The node that the job copies from."),
];

const SPEC: Spec = Spec {
    names: both_names!("replication"),
    doc: "A job that keeps a copy of a guest's ZFS volumes on another node.",
    attrs: TABLE,
    import_id: Some("100-0"),
    privileges: "`VM.Replicate` and `VM.Audit` on the guest (on Proxmox VE 8, `Datastore.Allocate` on `/storage`).",
};

pub static JOB: Object = Object::member(SPEC, "replication job", "/cluster/replication/{id}", "id")
    .with_digest()
    .filed_under(&FiledUnderGuest(|job| job.get("id").as_str()?.split_once('-')?.0.parse().ok()))
    .hooks(&Job);

struct Job;

#[async_trait]
impl Hooks for Job {
    async fn delete(&self, target: &Target<'_>) -> pve::Result<()> {
        target.delete().await?;
        let is_gone = || async { Ok(target.find_in_listing().await?.is_none().then_some(())) };
        target.client.poll(Deadline::after(REMOVAL_TIMEOUT), "Proxmox to remove the copy", is_gone).await
    }
}

pub fn data_sources() -> Vec<ServedDataSource> {
    let all = Lookup::list(&JOB, both_names!("replications"), "Every replication job.", "`VM.Audit` on the guests.")
        .rows_with(&[shown("remove_job", &Text, "remove_job", "Set while the job is being removed.")])
        .never_null(&["comment", "remove_job", "rate"])
        .entries("replications", Syntax::AttributeAsBlocks, "The jobs.");
    vec![Lookup::twin(&JOB, "One replication job.").serve(), all.serve()]
}
