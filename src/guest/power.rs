//! Starting and stopping.
//!
//! A task that ends well proves little: for an HA guest it only files a request. So each change of power is followed
//! by a look, and a restart is a shutdown and a start, since Proxmox's reboot hides a failure to come back.

use std::time::Duration;

use pve::guest::{Guest, GuestKind};
use pve::{Deadline, Method, Outcome, Params};
use tfplug::{Diagnostic, Diagnostics};

use super::reconcile::{ATTEMPTS, report_task};
use super::settings::Timeouts;
use crate::report::OrReport;

/// Time for Proxmox to report on a shutdown that has used all of its own.
const SHUTDOWN_MARGIN: Duration = Duration::from_secs(30);

pub async fn start(guest: &Guest, timeouts: &Timeouts, diagnostics: &mut Diagnostics) -> Result<(), Diagnostic> {
    let request = Request { action: "status/start", params: Params::new(), leaves_running: true };
    request
        .carry_out(guest, Deadline::after(timeouts.start), diagnostics)
        .await
        .or_report(format!("Could not start {guest}"))
}

/// Cuts the power.
pub async fn stop(guest: &Guest, timeouts: &Timeouts, diagnostics: &mut Diagnostics) -> Result<(), Diagnostic> {
    let request = Request { action: "status/stop", params: Params::new(), leaves_running: false };
    request
        .carry_out(guest, Deadline::after(timeouts.stop), diagnostics)
        .await
        .or_report(format!("Could not stop {guest}"))
}

/// Asks the guest to shut down, and cuts the power only once `patience` has run out.
pub async fn shut_down(
    guest: &Guest,
    patience: Duration,
    timeouts: &Timeouts,
    diagnostics: &mut Diagnostics,
) -> Result<(), Diagnostic> {
    let params = Params::new().with("timeout", patience.as_secs());
    let request = Request { action: "status/shutdown", params, leaves_running: false };
    let reason = match request.carry_out(guest, Deadline::after(patience + SHUTDOWN_MARGIN), diagnostics).await {
        Err(error) if error.says("is paused") => "it is paused".to_owned(),
        Err(error) if error.is_deadline() || ran_out_of_time(&error) => {
            format!("it did not shut down within {}", humantime::format_duration(patience))
        }
        result => return result.or_report(format!("Could not shut down {guest}")),
    };
    stop(guest, timeouts, diagnostics).await?;
    let cure = match guest.kind {
        GuestKind::Vm => "Install the guest agent or let the guest obey ACPI, or give it more time.",
        GuestKind::Container => "Give it more time.",
    };
    diagnostics
        .push(Diagnostic::warning(format!("{guest} was powered off"), format!("That is because {reason}. {cure}")));
    Ok(())
}

fn ran_out_of_time(error: &pve::Error) -> bool {
    !error.is_lock_timeout() && ["quit/powerdown failed", "container did not stop"].iter().any(|text| error.says(text))
}

struct Request {
    action: &'static str,
    params: Params,
    leaves_running: bool,
}

impl Request {
    async fn carry_out(&self, guest: &Guest, deadline: Deadline, diagnostics: &mut Diagnostics) -> pve::Result<()> {
        let is_done = || async { Ok((guest.status().await?.is_running() == self.leaves_running).then_some(())) };
        let mut attempts = 1;
        loop {
            let error = match guest.run(Method::Post, self.action, self.params.clone(), deadline).await {
                Ok(end) => {
                    let is_only_filed = end.is_ha_request;
                    report_task(guest, end, diagnostics);
                    let what = format!("the HA manager to act on {guest}");
                    return if is_only_filed { guest.client.poll(deadline, &what, is_done).await } else { Ok(()) };
                }
                Err(error) if error.is_cancelled() || error.is_deadline() => return Err(error),
                Err(error) => error,
            };
            let may_pass = error.outcome() == Outcome::MayHaveHappened || error.says("is locked");
            if may_pass {
                guest.await_tasks(deadline).await?;
            }
            if matches!(is_done().await, Ok(Some(()))) {
                return Ok(());
            }
            if !may_pass || attempts == ATTEMPTS {
                return Err(error);
            }
            attempts += 1;
        }
    }
}
