//! The life of a managed resource.

use super::{Service, identity};
use crate::wire::{Purpose, SentTypes, Shape, private, proto};
use crate::{Change, Diagnostic, Diagnostics, Instance, PlanRequest, Provider, Value};

/// A state and its private data, ready to send.
#[derive(Default)]
pub struct Saved {
    pub state: Option<proto::DynamicValue>,
    pub private: Vec<u8>,
    pub identity: Option<proto::Identity>,
}

impl Saved {
    pub fn new(
        shape: &Shape,
        like: &[&SentTypes],
        identity: Option<&str>,
        instance: Instance,
        diagnostics: &mut Diagnostics,
    ) -> Self {
        let identity = identity::of(identity, &instance.value);
        Self {
            identity,
            state: Some(shape.encode_like(like, instance.value, Purpose::State, diagnostics)),
            private: instance.private,
        }
    }
}

impl<P: Provider> Service<P> {
    pub(super) fn validate_resource(
        &self,
        request: &proto::ConfigRequest,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        let (resource, shape) = self.resources.get(&request.type_name)?;
        resource.validate(&shape.decode(request.config.as_ref())?, diagnostics);
        Ok(())
    }

    pub(super) async fn read(
        &self,
        request: &proto::ReadRequest,
        diagnostics: &mut Diagnostics,
    ) -> Result<Saved, Diagnostic> {
        let (resource, shape) = self.resources.get(&request.type_name)?;
        let (value, types) = shape.decode_with_types(request.current_state.as_ref())?;
        let state = Instance { value, private: request.private.clone() };
        let found = resource.read(self.context()?, state, diagnostics).await?;
        Ok(Saved::new(shape, &[&types], resource.identity(), found.unwrap_or_default(), diagnostics))
    }

    pub(super) async fn plan(
        &self,
        request: &proto::PlanRequest,
        diagnostics: &mut Diagnostics,
    ) -> Result<proto::PlanResponse, Diagnostic> {
        let (resource, shape) = self.resources.get(&request.type_name)?;
        let prior_private = private::prior(&request.prior_private);
        let (prior, prior_types) = shape.decode_with_types(request.prior_state.as_ref())?;
        let (config, config_types) = shape.decode_with_types(request.config.as_ref())?;
        let prior = Instance { value: prior, private: prior_private.to_vec() };
        if config.is_null() {
            return Ok(proto::PlanResponse {
                planned_private: resource.plan_delete(self.context()?, prior, diagnostics).await?,
                planned_state: Some(shape.encode(Value::Null, Purpose::Plan, diagnostics)),
                ..Default::default()
            });
        }
        let plan = resource.plan(self.context()?, PlanRequest { prior, config }, diagnostics).await?;
        // The configuration's types come first, even if that makes an update of an equal value: the plan made
        // again at apply must have the same types, and the CLI finds sensitive parts by them.
        let like = [&config_types, &prior_types];
        Ok(proto::PlanResponse {
            identity: identity::of(resource.identity(), &plan.planned.value),
            planned_state: Some(shape.encode_like(&like, plan.planned.value, Purpose::Plan, diagnostics)),
            requires_replace: plan.requires_replace.into_iter().map(Into::into).collect(),
            planned_private: private::pack(prior_private, &plan.planned.private),
            ..Default::default()
        })
    }

    /// An error leaves the prior state in place. A failure that says what exists now returns that instead.
    pub(super) async fn apply(
        &self,
        request: &proto::ApplyRequest,
        diagnostics: &mut Diagnostics,
    ) -> Result<Saved, Diagnostic> {
        let (resource, shape) = self.resources.get(&request.type_name)?;
        let context = self.context()?;
        let (prior, prior_types) = shape.decode_with_types(request.prior_state.as_ref())?;
        let (planned, planned_types) = shape.decode_with_types(request.planned_state.as_ref())?;
        let types = if planned.is_null() { prior_types } else { planned_types };
        let outcome = if planned.is_null() {
            let state = Instance { value: prior, private: private::prior(&request.planned_private).to_vec() };
            let deleted = match private::successor(&request.planned_private) {
                Some(successor) => resource.delete_replaced(context, state, successor, diagnostics).await,
                None => resource.delete(context, state, diagnostics).await,
            };
            deleted.map(|()| Instance::default())
        } else {
            let planned = Instance { value: planned, private: private::planned(&request.planned_private).to_vec() };
            let change = Change { prior, planned, config: shape.decode(request.config.as_ref())? };
            if change.prior.is_null() {
                resource.create(context, change, diagnostics).await
            } else {
                resource.update(context, change, diagnostics).await
            }
        };
        let existing = outcome.or_else(|failure| match failure.state {
            Some(existing) => {
                diagnostics.push(failure.diagnostic);
                Ok(*existing)
            }
            None => Err(failure.diagnostic),
        })?;
        Ok(Saved::new(shape, &[&types], resource.identity(), existing, diagnostics))
    }

    pub(super) async fn import(
        &self,
        request: &proto::ImportRequest,
        diagnostics: &mut Diagnostics,
    ) -> Result<proto::ImportedResource, Diagnostic> {
        let (resource, shape) = self.resources.get(&request.type_name)?;
        let instance =
            resource.import(self.context()?, &identity::import_id(resource.identity(), request)?, diagnostics).await?;
        let Saved { state, private, identity } = Saved::new(shape, &[], resource.identity(), instance, diagnostics);
        Ok(proto::ImportedResource { type_name: request.type_name.clone(), state, private, identity })
    }

    pub(super) fn generate(
        &self,
        request: &proto::GenerateRequest,
        diagnostics: &mut Diagnostics,
    ) -> Result<proto::DynamicValue, Diagnostic> {
        let (resource, shape) = self.resources.get(&request.type_name)?;
        let (state, types) = shape.decode_with_types(request.state.as_ref())?;
        Ok(shape.encode_like(&[&types], resource.generate_config(state), Purpose::GeneratedConfig, diagnostics))
    }
}
