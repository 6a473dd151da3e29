//! Whether a guest that has been started is up.

use std::sync::{Mutex, PoisonError};

use pve::guest::GuestKind;
use pve::guest::agent::{Answer, Interface};
use pve::guest::cloud_init::Verdict;
use pve::{Deadline, Error, Guest};
use tfplug::{Diagnostic, Diagnostics};

use crate::report::OrReport;
use crate::resources::guest::lookup::live::Live;
use crate::resources::guest::planning::interfaces::Filter;
use crate::resources::guest::planning::key::Key;
use crate::resources::guest::planning::kinds::has_agent;
use crate::resources::guest::planning::model::Hardware;
use crate::resources::guest::planning::rollout::Readiness;

/// Waits for an address, for cloud-init and for the command, as far as the guest has them.
pub async fn wait(
    live: &Live,
    hardware: &dyn Hardware,
    readiness: &Readiness,
    diagnostics: &mut Diagnostics,
) -> Result<(), Diagnostic> {
    let (guest, by) = (&live.guest, Deadline::after(readiness.timeout));
    tracing::debug!("step: wait until {guest} is ready");
    let lack = async {
        let mut lack = lacks_an_address(live, hardware.identity(&live.view).macs, readiness, by).await?;
        if lack.is_none()
            && has_agent(&live.view)
            && live.view.get(Key::CloudInit).is_some()
            && readiness.asks_for_addresses
        {
            lack = lacks_cloud_init(guest, by, diagnostics).await?;
        }
        if lack.is_none() && !readiness.command.is_empty() {
            lack = fails_the_command(guest, &readiness.command, by).await?;
        }
        Ok(lack)
    };
    let Some(lack) = lack.await.or_report(format!("Could not tell whether {guest} is ready"))? else { return Ok(()) };
    let detail = format!(
        "{lack}\n\nIt had {}, which is `rollout.ready_timeout`.",
        humantime::format_duration(readiness.timeout)
    );
    Err(Diagnostic::error(format!("{guest} did not get ready"), detail).at("rollout"))
}

async fn lacks_an_address(
    live: &Live,
    macs: Vec<String>,
    readiness: &Readiness,
    by: Deadline,
) -> pve::Result<Option<String>> {
    let (guest, view) = (&live.guest, &live.view);
    let filter = Filter { uses_built_in_names: true, patterns: Vec::new(), macs };
    let has_one = |interfaces: &[Interface]| readiness.address.is_among(interfaces, &filter);
    let is_configured = |key: Key<'_>| {
        matches!(key, Key::Addresses(_))
            && ["ip", "ip6"].iter().any(|field| view.sub(key, field).is_some_and(|text| text != "manual"))
    };
    let lack = match guest.kind {
        GuestKind::Vm if has_agent(view) && readiness.asks_for_addresses => {
            match guest.wait_for_agent(by, has_one).await {
                Answer::Interfaces(interfaces) if has_one(&interfaces) => return Ok(None),
                Answer::Interfaces(_) => "Its agent answers, but it has no address.",
                Answer::Silence => "Its guest agent does not answer. If it has none, set `agent { enabled = false }`.",
                Answer::Forbidden(error) => return Err(error),
            }
        }
        GuestKind::Container if Key::all_in(view).any(is_configured) => {
            let probe =
                || async { Ok(guest.container_interfaces().await.ok().filter(|interfaces| has_one(interfaces))) };
            match guest.client.poll(by, "an address", probe).await {
                Ok(_) => return Ok(None),
                Err(_) => "It has no address.",
            }
        }
        _ => return Ok(None),
    };
    if guest.client.cancellation().is_cancelled() {
        return Err(Error::Cancelled { outcome: pve::Outcome::NeverSent });
    }
    Ok(Some(lack.to_owned()))
}

async fn lacks_cloud_init(vm: &Guest, by: Deadline, diagnostics: &mut Diagnostics) -> pve::Result<Option<String>> {
    Ok(match vm.wait_for_cloud_init(by).await? {
        Verdict::Done { .. } | Verdict::Disabled => None,
        Verdict::CannotTell(reason) => {
            diagnostics.push(Diagnostic::warning(format!("The rollout did not wait for cloud-init in {vm}"), reason));
            None
        }
        Verdict::Failed { errors } => Some(format!("Cloud-init has failed: {}", errors.join("\n"))),
        Verdict::Unfinished(_) => Some("Cloud-init has not finished.".to_owned()),
    })
}

/// The command is a check, and so may run any number of times.
async fn fails_the_command(guest: &Guest, command: &[String], by: Deadline) -> pve::Result<Option<String>> {
    let (argv, last) = (Vec::from_iter(command.iter().map(String::as_str)), Mutex::new(String::new()));
    let probe = || async {
        let outcome = match guest.run_command(&argv, None, by).await {
            Ok(exit) if exit.code == 0 => return Ok(Some(())),
            Ok(exit) => format!("`ready_command` ends with status {}. {}", exit.code, exit.last_words()),
            Err(error) if matches!(error, Error::Permission { .. }) || error.is_cancelled() => return Err(error),
            // The last attempt has no time left, and would hide what the others have said.
            Err(error) if error.is_deadline() && !last.lock().unwrap_or_else(PoisonError::into_inner).is_empty() => {
                return Ok(None);
            }
            Err(error) => format!("`ready_command` cannot be run: {error}."),
        };
        *last.lock().unwrap_or_else(PoisonError::into_inner) = outcome;
        Ok(None)
    };
    match guest.client.poll(by, "the command", probe).await {
        Err(error) if error.is_deadline() => Ok(Some(last.into_inner().unwrap_or_else(PoisonError::into_inner))),
        result => result.map(|()| None),
    }
}
