//! `agent.wait_for_cloud_init`: a start is complete only when cloud-init is.

use std::time::Duration;

use pve::guest::cloud_init::Verdict;
use pve::{Deadline, Guest};
use tfplug::{Diagnostic, Diagnostics};

use crate::report::OrReport;

const LOOK_INSIDE: &str = "The VM is running and is in the state. Its /var/log/cloud-init-output.log has more.";

pub async fn wait_for_cloud_init(
    vm: &Guest,
    timeout: Duration,
    diagnostics: &mut Diagnostics,
) -> Result<(), Diagnostic> {
    let cannot_tell = format!("Cannot tell whether cloud-init has finished in {vm}");
    let verdict = vm.wait_for_cloud_init(Deadline::after(timeout)).await.or_report(&cannot_tell)?;
    let timeout = humantime::format_duration(timeout);
    let (summary, detail) = match verdict {
        Verdict::Done { warnings } => {
            let warning = Diagnostic::warning(format!("Cloud-init has warnings in {vm}"), warnings.join("\n"));
            diagnostics.extend((!warnings.is_empty()).then_some(warning));
            return Ok(());
        }
        Verdict::Failed { errors } => (format!("Cloud-init failed in {vm}"), format!("{}\n\n{LOOK_INSIDE}", errors.join("\n"))),
        Verdict::Disabled => (
            format!("Cloud-init is disabled in {vm}"),
            "It found no data, or the image turns it off. Give the VM an `initialization` block or a cloud-init image, \
             or leave `wait_for_cloud_init` out."
                .to_owned(),
        ),
        Verdict::CannotTell(reason) => (
            cannot_tell,
            format!("{reason}\n\nThe guest needs cloud-init, and an agent that allows `guest-exec`."),
        ),
        Verdict::Unfinished(Some(status)) => (
            format!("Cloud-init did not finish in {vm} within {timeout}"),
            format!("Its status is \"{status}\". {LOOK_INSIDE} To allow more time, raise `agent.timeout`."),
        ),
        Verdict::Unfinished(None) => (
            cannot_tell,
            format!("The guest agent did not answer within {timeout}. Install qemu-guest-agent, or raise `agent.timeout`."),
        ),
    };
    Err(Diagnostic::error(summary, detail).at("agent"))
}
