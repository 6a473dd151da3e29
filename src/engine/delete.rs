//! Deletes an object, and settles by looking what no reply confirmed.

use pve::Error;
use tfplug::{Diagnostic, Diagnostics, Failure, Instance, Presence, Value};

use super::apply::{ATTEMPTS, may_try_again, refuse_unforeseen};
use super::target::Turns;
use super::{Object, Standing, Target};
use crate::context::Context;
use crate::report::{self, OrReport};
use crate::table::{Attr, Record, Slots};

/// `successor` is the record that was planned for its replacement.
pub async fn delete(
    object: &'static Object,
    context: &Context,
    state: Instance,
    successor: Option<&Record>,
    diagnostics: &mut Diagnostics,
) -> Result<(), Failure> {
    let before = Record::open(&state.private, object.spec.attrs, &state.value)?;
    let (target, mut record) = (Target::new(object, context, &state.value, &before)?, before.clone());
    let mut value = state.value.clone();
    let deleted = async {
        let standing = object.confirm_owner(context, &state.value, &mut record, true).await?;
        let _turn = context.shared::<Turns>().take(&target.parent).await;
        if standing == Standing::Same && object.spec.attrs.iter().any(is_a_list) {
            let found = target.find().await.or_report(format!("Could not read {}", object.label(&state.value)))?;
            if let Some(live) = found {
                // Terraform plans this from the state before its refresh, so the next plan needs the new entry saved.
                value = object.mirror(&live, &state.value);
                refuse_unforeseen(object, &state.value, &Value::Null, &live)?;
            }
        }
        if object.hooks.should_delete(&target, &mut record, successor, diagnostics).await? {
            remove(&target, successor).await?;
        }
        Ok(())
    };
    deleted.await.map_err(|error| Failure::leaving(Instance { value, private: record.to_bytes() }, error))
}

fn is_a_list(attr: &Attr) -> bool {
    attr.presence != Presence::Computed && attr.group().is_some_and(|group| matches!(group.slots, Slots::Listed(_)))
}

async fn remove(target: &Target<'_>, successor: Option<&Record>) -> Result<(), Diagnostic> {
    let mut attempts = 0;
    let error = loop {
        let deleted = match successor {
            Some(successor) => target.object.hooks.delete_replaced(target, successor).await,
            None => target.object.hooks.delete(target).await,
        };
        let Err(error) = deleted else { return Ok(()) };
        attempts += 1;
        match target.find().await {
            Ok(None) => return Ok(()),
            Ok(Some(_)) if may_try_again(&error) && attempts < ATTEMPTS => tracing::debug!("deleting again"),
            _ => break error,
        }
    };
    let mut failure = report::failure(format!("Could not delete {}", target.object.label(target.value)), &error);
    if successor.is_some() && matches!(error, Error::Api { status: 400 | 500, .. } | Error::Task { .. }) {
        failure.detail += &format!("\n\n{}", report::CREATE_FIRST);
    }
    Err(failure)
}
