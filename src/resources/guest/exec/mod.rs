//! `proxmox_guest_exec`: files and a command in a guest.
//!
//! A command whose end was not seen is saved as tainted, with no exit code. The CLI would replace that and so run it
//! again, which the delete half refuses until a person has decided.

mod run;
mod table;

use std::sync::Arc;

use async_trait::async_trait;
use aws_lc_rs::digest::{SHA256, digest};
use pve::guest::GuestLists;
use pve::{Deadline, Outcome};
use tfplug::{Block, Change, Diagnostic, Diagnostics, Failure, Instance, Path, Plan, PlanRequest, Resource, Value};

use self::run::Session;
use self::table::{SPEC, TABLE};
use super::lookup::by_vmid;
use super::owner::BY_VM_ID;
use crate::context::{Context, ServedResource};
use crate::engine::Owner;
use crate::report::{self, OrReport, without_secrets};
use crate::table::kind::Span;
use crate::table::{Origin, Pve, Record, Replace, without_unknowns};

/// In the private data that is planned for a run: the [`fingerprint`] of its arguments.
const ARGUMENTS_NOTE: &str = "planned arguments";

const DECIDE: &str = "Look in the guest. If the command has done its work, `untaint` this resource. To run it again, change \
                      its `triggers`, or remove it with `state rm`.";

struct GuestExec;

pub fn resource() -> ServedResource {
    (&SPEC, Arc::new(GuestExec))
}

/// The arguments whose change runs it again.
fn causes() -> impl Iterator<Item = &'static str> {
    TABLE.iter().filter(|attr| attr.replace == Replace::Always).map(|attr| attr.name)
}

fn fingerprint(state: &Value) -> String {
    hex::encode(digest(&SHA256, format!("{:?}", Vec::from_iter(causes().map(|name| state.get(name)))).as_bytes()))
}

fn is_unconfirmed(state: &Value) -> bool {
    !state.get("command").items().is_empty() && state.get("exit_code").is_null()
}

#[async_trait]
impl Resource<Context> for GuestExec {
    fn schema(&self) -> Block {
        SPEC.schema()
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        crate::table::validate(TABLE, config, diagnostics);
        table::validate(config, diagnostics);
    }

    async fn read(
        &self,
        context: &Context,
        state: Instance,
        _: &mut Diagnostics,
    ) -> Result<Option<Instance>, Diagnostic> {
        let is_gone = by_vmid::is_gone(&context.shared::<GuestLists>(), context.client()?, &state.value).await;
        Ok((!is_gone).then_some(state))
    }

    async fn plan(&self, context: &Context, request: PlanRequest, _: &mut Diagnostics) -> Result<Plan, Diagnostic> {
        let (prior, mut planned) = (request.prior, request.config);
        for attr in TABLE {
            if attr.is(Pve::Derived) {
                planned.set(
                    attr.name,
                    if prior.value.is_null() { Value::Unknown } else { prior.value.get(attr.name).clone() },
                );
            } else if attr.is_write_only {
                planned.set(attr.name, Value::Null);
            }
        }
        if !prior.value.is_null() {
            let requires_replace =
                causes().filter(|name| planned.get(name) != prior.value.get(name)).map(Path::from).collect();
            return Ok(Plan { planned: Instance { value: planned, private: prior.private }, requires_replace });
        }
        BY_VM_ID.check_new(context, &planned)?;
        let mut record = Record::new(Origin::Created);
        record.notes.insert(ARGUMENTS_NOTE.to_owned(), fingerprint(&planned));
        Ok(Plan { planned: Instance { value: planned, private: record.to_bytes() }, requires_replace: Vec::new() })
    }

    async fn create(&self, context: &Context, change: Change, _: &mut Diagnostics) -> Result<Instance, Failure> {
        let (config, mut record) = (&change.config, Record::new(Origin::Created));
        let setting = |name| Record::default().setting(TABLE, config, name);
        let mask = |text: &str| without_secrets(text, table::secrets(config));
        let explain = |summary: String, error: &pve::Error| {
            let failure = report::failure(summary, error);
            Diagnostic { detail: mask(&failure.detail), ..failure }
        };
        let by = Deadline::after(setting("timeout").as_str().and_then(Span::parse).unwrap_or_default());
        BY_VM_ID.confirm(context, config, &mut record, true).await?;
        let guest = by_vmid::named_in(context.client()?, config).await.or_report("Could not find the guest")?;
        let session = Session::open(guest.clone(), by).await.or_report(format!("Could not reach into {guest}"))?;
        for file in table::files(config) {
            session
                .write(&file)
                .await
                .map_err(|error| explain(format!("Could not write {} in {guest}", file.path), &error))?;
        }

        let mut state = Instance { value: without_unknowns(&change.planned.value), private: record.to_bytes() };
        state.value.set("id", format!("{}/{:016x}", guest.vmid, fastrand::u64(..)));
        let exit = match session.run(config).await {
            Ok(Some(exit)) => exit,
            Ok(None) => return Ok(state),
            Err(error) if error.outcome() == Outcome::MayHaveHappened => {
                let mut failure = explain(format!("It is not known how the command in {guest} ended"), &error);
                failure.detail += &format!(
                    "\n\nIt may never have started, which is also what Proxmox's reply is like when the program does not exist. It is not sent again. {DECIDE}"
                );
                return Err(Failure::leaving(state, failure));
            }
            Err(error) => return Err(explain(format!("Could not run the command in {guest}"), &error).into()),
        };
        if !setting("allowed_exit_codes").items().contains(&exit.code.into()) {
            let mut masked = exit.clone();
            (masked.stdout, masked.stderr) = (mask(&exit.stdout), mask(&exit.stderr));
            let detail = format!(
                "{}\n\nThe next apply runs it again. If that status is fine, add it to `allowed_exit_codes`.",
                masked.last_words()
            );
            return Err(Diagnostic::error(
                format!("The command in {guest} ended with status {}", exit.code),
                detail.trim_start(),
            )
            .at("command")
            .into());
        }
        state.value.set("exit_code", exit.code);
        state.value.set("stdout", mask(&exit.stdout));
        state.value.set("stderr", mask(&exit.stderr));
        Ok(state)
    }

    async fn update(&self, _: &Context, change: Change, _: &mut Diagnostics) -> Result<Instance, Failure> {
        Ok(change.planned)
    }

    async fn delete(&self, _: &Context, _: Instance, _: &mut Diagnostics) -> Result<(), Failure> {
        Ok(())
    }

    async fn delete_replaced(
        &self,
        _: &Context,
        state: Instance,
        successor: &[u8],
        _: &mut Diagnostics,
    ) -> Result<(), Failure> {
        let successor = Record::open(successor, TABLE, &Value::Null)?;
        let is_tainted = state.private.is_empty();
        if is_tainted
            && is_unconfirmed(&state.value)
            && successor.notes.get(ARGUMENTS_NOTE) == Some(&fingerprint(&state.value))
        {
            let detail = format!("An earlier apply did not see it end, so it was not sent again. {DECIDE}");
            return Err(Diagnostic::error("This command may have run already", detail).into());
        }
        Ok(())
    }
}
