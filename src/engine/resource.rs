//! An object as a resource.

use async_trait::async_trait;
use tfplug::{Block, Change, Diagnostic, Diagnostics, Failure, Instance, Plan, PlanRequest, Resource, Severity, Value};

use super::{Draft, Object, Standing, Target, apply, delete};
use crate::context::Context;
use crate::report::OrReport;
use crate::table::{self, Origin, Record, Start, write_only};
use crate::upcoming::Upcoming;

impl Object {
    fn parse_import(&self, id: &str) -> Option<Value> {
        self.hooks.parse_import(id).or_else(|| match self.import.or(self.id) {
            Some(template) if template.0.is_empty() => Some(Value::Object(Default::default())),
            Some(template) => template.parse(self.spec.attrs, id),
            None => Some(Value::object([(self.path.names().last()?, id.into())])).filter(|_| !id.is_empty()),
        })
    }

    pub(super) async fn confirm_owner(
        &self,
        context: &Context,
        value: &Value,
        record: &mut Record,
        is_for_a_write: bool,
    ) -> Result<Standing, Diagnostic> {
        match self.owner {
            Some(owner) => owner.confirm(context, value, record, is_for_a_write).await,
            None => Ok(Standing::Same),
        }
    }

    /// The id stays as it is while the attributes in it do.
    fn plan_id(&self, prior: &Value, planned: &mut Value) {
        let names_it =
            |attr: &&table::Attr| attr.presence == tfplug::Presence::Required && attr.replace != table::Replace::Never;
        let is_named = self.spec.attrs.iter().filter(names_it).all(|attr| !planned.get(attr.name).is_unknown());
        let id = self.id_of(planned).filter(|_| is_named);
        if self.has_derived_id() && (prior.is_null() || id != self.id_of(prior)) {
            planned.set("id", id.map_or(Value::Unknown, Value::from));
        }
    }
}

#[async_trait]
impl Resource<Context> for &'static Object {
    fn schema(&self) -> Block {
        self.spec.schema()
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        table::validate(self.spec.attrs, config, diagnostics);
        let is_needed = |name: &&str| {
            table::find(self.spec.attrs, name).is_some_and(|attr| attr.presence == tfplug::Presence::Required)
        };
        let mut empty: Vec<_> =
            self.path.names().filter(is_needed).filter(|name| config.get(name).as_str() == Some("")).collect();
        empty.sort_unstable();
        empty.dedup();
        for name in empty {
            diagnostics.push(Diagnostic::error(format!("Invalid value for {name}"), "It must not be empty.").at(name));
        }
        self.hooks.validate(config, diagnostics);
    }

    async fn read(
        &self,
        context: &Context,
        state: Instance,
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<Instance>, Diagnostic> {
        let mut record = Record::open(&state.private, self.spec.attrs, &state.value)?;
        if self.path.0.starts_with("/nodes/") && context.is_out_of_reach(&state.value, diagnostics).await {
            return Ok(Some(state));
        }
        let stranger = self.confirm_owner(context, &state.value, &mut record, false).await.err();
        let target = Target::new(self, context, &state.value, &record)?;
        let found = target.find().await.or_report(format!("Could not read {}", self.label(&state.value)))?;
        let Some(live) = found else { return Ok(None) };
        if let Some(stranger) = stranger {
            diagnostics.push(Diagnostic { severity: Severity::Warning, ..stranger });
            return Ok(Some(state));
        }
        self.check_type(&live, &state.value)?;
        let mut value = self.mirror(&live, &state.value);
        write_only::keep_out(self.spec.attrs, &record, &mut value);
        Ok(Some(Instance { value, private: record.to_bytes() }))
    }

    async fn plan(
        &self,
        context: &Context,
        request: PlanRequest,
        diagnostics: &mut Diagnostics,
    ) -> Result<Plan, Diagnostic> {
        let (attrs, prior) = (self.spec.attrs, &request.prior.value);
        let config = &request.config;
        let (mut record, start) = if prior.is_null() {
            self.check_release(context).await?;
            self.owner.map_or(Ok(()), |owner| owner.check_new(context, config))?;
            (Record::new(Origin::Created), Start::Nothing)
        } else {
            (Record::open(&request.prior.private, attrs, prior)?, Start::State(prior))
        };
        context.check_version(attrs, config, diagnostics).await?;
        let table::Planned { mut value, mut requires_replace } = table::plan(attrs, &record, start, config);
        write_only::keep_out_of_plan(attrs, config, &mut value);

        let mut draft = Draft {
            context,
            config,
            prior,
            record: &mut record,
            planned: &mut value,
            requires_replace: &mut requires_replace,
            diagnostics,
        };
        self.hooks.plan(&mut draft);
        self.hooks.review(&mut draft).await;
        self.plan_id(prior, &mut value);
        if let Some(thing) = self.provides.filter(|_| value != *prior) {
            let name = self.path.names().last().map_or(&Value::Null, |name| value.get(name));
            context.shared::<Upcoming>().announce(thing, name, &Value::Null);
        }
        if value != *prior {
            self.varying
                .iter()
                .filter(|name| config.get(name).is_null())
                .for_each(|name| value.set(name, Value::Unknown));
        }
        Ok(Plan { planned: Instance { value, private: record.to_bytes() }, requires_replace })
    }

    async fn create(&self, context: &Context, change: Change, _: &mut Diagnostics) -> Result<Instance, Failure> {
        apply::put(self, context, change).await
    }

    async fn update(&self, context: &Context, change: Change, _: &mut Diagnostics) -> Result<Instance, Failure> {
        apply::put(self, context, change).await
    }

    async fn plan_delete(
        &self,
        context: &Context,
        state: Instance,
        diagnostics: &mut Diagnostics,
    ) -> Result<Vec<u8>, Diagnostic> {
        let before = Record::open(&state.private, self.spec.attrs, &state.value)?;
        let mut record = before.clone();
        if let Ok(target) = Target::new(self, context, &state.value, &before) {
            self.hooks.review_delete(&target, &mut record, diagnostics).await;
        }
        Ok(record.to_bytes())
    }

    async fn delete(&self, context: &Context, state: Instance, diagnostics: &mut Diagnostics) -> Result<(), Failure> {
        delete::delete(self, context, state, None, diagnostics).await
    }

    async fn delete_replaced(
        &self,
        context: &Context,
        state: Instance,
        successor: &[u8],
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Failure> {
        let successor = Record::open(successor, self.spec.attrs, &Value::Null)?;
        delete::delete(self, context, state, Some(&successor), diagnostics).await
    }

    async fn import(&self, context: &Context, id: &str, _: &mut Diagnostics) -> Result<Instance, Diagnostic> {
        let Some(example) = self.spec.import_id else {
            return Err(Diagnostic::error("This resource cannot be imported", "Let an apply create it instead."));
        };
        let identity = self.parse_import(id).ok_or_else(|| {
            let forms =
                self.import.or(self.id).map_or_else(|| "its name".to_owned(), |forms| forms.0.replace('|', " or "));
            Diagnostic::error(
                format!("{id:?} is not an id of this resource"),
                format!("Write it as {forms}, such as {example}."),
            )
        })?;
        self.check_release(context).await?;
        let record = Record::new(Origin::Imported);
        let target = Target::new(self, context, &identity, &record)?;
        let label = self.label(&identity);
        let live = target.find().await.or_report(format!("Could not read {label}"))?;
        let live = live.ok_or_else(|| Diagnostic::error(format!("There is no {label}"), "Check the id."))?;
        Ok(Instance { value: self.mirror_anew(&live, &identity), private: record.to_bytes() })
    }

    fn generate_config(&self, state: Value) -> Value {
        table::generate_config(self.spec.attrs, &state)
    }
}
