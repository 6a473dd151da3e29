//! A guest model as a resource.

use async_trait::async_trait;
use tfplug::{Block, Change, Diagnostic, Diagnostics, Failure, Instance, Plan, PlanRequest, Resource, Value};

use super::guest_type::GuestType;
use super::{create, destroy, plan, refresh, update};
use crate::context::Context;
use crate::resources::guest::planning::unsent;
use crate::table;

pub struct GuestResource(pub &'static dyn GuestType);

#[async_trait]
impl Resource<Context> for GuestResource {
    fn schema(&self) -> Block {
        self.0.spec().schema()
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        table::validate(self.0.spec().attrs, config, diagnostics);
        self.0.validate(config, diagnostics);
    }

    async fn read(
        &self,
        context: &Context,
        state: Instance,
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<Instance>, Diagnostic> {
        refresh::refresh(self.0, context, state, diagnostics).await
    }

    async fn plan(
        &self,
        context: &Context,
        request: PlanRequest,
        diagnostics: &mut Diagnostics,
    ) -> Result<Plan, Diagnostic> {
        plan::plan(self.0, context, request, diagnostics).await
    }

    async fn create(
        &self,
        context: &Context,
        change: Change,
        diagnostics: &mut Diagnostics,
    ) -> Result<Instance, Failure> {
        create::create(self.0, context, change, diagnostics).await
    }

    async fn update(
        &self,
        context: &Context,
        mut change: Change,
        diagnostics: &mut Diagnostics,
    ) -> Result<Instance, Failure> {
        let attrs = self.0.spec().attrs;
        let mut record = table::Record::open(&change.planned.private, attrs, &change.prior)?;
        // The plan has shown the warnings.
        unsent::leave_out(attrs, &mut record, &change.prior, &mut change.config);
        update::update(self.0, context, change, diagnostics).await
    }

    async fn delete(&self, context: &Context, state: Instance, diagnostics: &mut Diagnostics) -> Result<(), Failure> {
        Ok(destroy::destroy(self.0, context, state, diagnostics).await?)
    }

    async fn import(
        &self,
        context: &Context,
        id: &str,
        _diagnostics: &mut Diagnostics,
    ) -> Result<Instance, Diagnostic> {
        refresh::import(self.0, context, id).await
    }

    fn identity(&self) -> Option<&'static str> {
        table::find(self.0.spec().attrs, "vm_id").map(|attr| attr.name)
    }

    fn generate_config(&self, state: Value) -> Value {
        table::generate_config(self.0.spec().attrs, &state)
    }
}
