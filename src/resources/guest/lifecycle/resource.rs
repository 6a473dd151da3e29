//! A guest model as a resource.

use async_trait::async_trait;
use tfplug::{Block, Change, Diagnostic, Diagnostics, Failure, Instance, Plan, PlanRequest, Resource, Value};

use super::guest_type::GuestType;
use super::{create, destroy, plan, refresh, update};
use crate::context::Context;
use crate::resources::guest::planning::extra;
use crate::resources::guest::planning::model::HardwareOfKind;
use crate::resources::guest::planning::review::unsent;
use crate::resources::guest::planning::state::password;
use crate::table::{self, RawConfigs, Record};

pub struct GuestResource {
    model: &'static dyn GuestType,
    hardware_of: HardwareOfKind,
    raw_configs: RawConfigs,
}

impl GuestResource {
    pub fn new(model: &'static dyn GuestType, hardware_of: HardwareOfKind) -> Self {
        Self { model, hardware_of, raw_configs: RawConfigs::default() }
    }

    fn masked(&self, mut outcome: Result<Instance, Failure>) -> Result<Instance, Failure> {
        let state = outcome.as_mut().map_or_else(|failure| failure.state.as_deref_mut(), Some);
        state.into_iter().for_each(|state| password::mask(self.model.spec().attrs, state));
        outcome
    }
}

#[async_trait]
impl Resource<Context> for GuestResource {
    fn schema(&self) -> Block {
        self.model.spec().schema()
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        table::validate(self.model.spec().attrs, config, diagnostics);
        self.model.validate(config, diagnostics);
        extra::validate(self.model.spec().attrs, config, diagnostics);
        self.raw_configs.remember(self.model.spec().attrs, config);
    }

    async fn read(
        &self,
        context: &Context,
        state: Instance,
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<Instance>, Diagnostic> {
        let mut found = refresh::refresh(self.model, context, state, diagnostics).await?;
        found.iter_mut().for_each(|state| password::mask(self.model.spec().attrs, state));
        Ok(found)
    }

    async fn plan(
        &self,
        context: &Context,
        mut request: PlanRequest,
        diagnostics: &mut Diagnostics,
    ) -> Result<Plan, Diagnostic> {
        self.raw_configs.uncross(self.model.spec().attrs, &request.prior.value, &mut request.config)?;
        plan::plan(self.model, context, request, diagnostics).await
    }

    async fn create(
        &self,
        context: &Context,
        change: Change,
        diagnostics: &mut Diagnostics,
    ) -> Result<Instance, Failure> {
        self.masked(create::create(self.model, context, change, diagnostics).await)
    }

    async fn update(
        &self,
        context: &Context,
        mut change: Change,
        diagnostics: &mut Diagnostics,
    ) -> Result<Instance, Failure> {
        let attrs = self.model.spec().attrs;
        let mut record = Record::open(&change.planned.private, attrs, &change.prior)?;
        // The plan has shown the warnings.
        unsent::leave_out(attrs, &mut record, &change.prior, &mut change.config);
        self.masked(update::update(self.model, self.hardware_of, context, change, diagnostics).await)
    }

    async fn plan_delete(
        &self,
        context: &Context,
        state: Instance,
        diagnostics: &mut Diagnostics,
    ) -> Result<Vec<u8>, Diagnostic> {
        destroy::plan(
            self.model,
            context,
            &state.value,
            &Record::open(&state.private, self.model.spec().attrs, &state.value)?,
            diagnostics,
        )?;
        Ok(state.private)
    }

    async fn delete(&self, context: &Context, state: Instance, diagnostics: &mut Diagnostics) -> Result<(), Failure> {
        let Err(error) = destroy::destroy(self.model, context, state.clone(), None, diagnostics).await else {
            return Ok(());
        };
        if state.private.is_empty() {
            return Err(error.into());
        }
        // Terraform plans the destroy of a removed resource from its state before the refresh. Only a state that is
        // saved here lets the next plan show what has changed.
        Err(match refresh::refresh(self.model, context, state, &mut Diagnostics::new()).await {
            Ok(Some(current)) => Failure::leaving(current, error),
            _ => error.into(),
        })
    }

    async fn delete_replaced(
        &self,
        context: &Context,
        state: Instance,
        successor: &[u8],
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Failure> {
        let successor = Record::open(successor, self.model.spec().attrs, &Value::Null)?;
        Ok(destroy::destroy(self.model, context, state, Some(&successor), diagnostics).await?)
    }

    async fn import(
        &self,
        context: &Context,
        id: &str,
        _diagnostics: &mut Diagnostics,
    ) -> Result<Instance, Diagnostic> {
        refresh::import(self.model, context, id).await
    }

    fn identity(&self) -> Option<&'static str> {
        table::find(self.model.spec().attrs, "vm_id").map(|attr| attr.name)
    }

    fn generate_config(&self, state: Value) -> Value {
        table::generate_config(self.model.spec().attrs, &state)
    }
}
