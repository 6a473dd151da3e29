//! The gRPC face of the service. A failure travels as a diagnostic, never as a gRPC status.

use futures_util::stream::{self, BoxStream, StreamExt};
use tonic::{Request, Response, Status};

use super::Service;
use super::call::Call;
use super::guard::guarded;
use super::resources::Saved;
use crate::Provider;
use crate::wire::{private, proto};

type Reply<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl<P: Provider> proto::provider_server::Provider for Service<P> {
    async fn get_provider_schema(&self, _: Request<proto::Empty>) -> Reply<proto::SchemaResponse> {
        let call = Call::start("schema", "");
        let (schemas, diagnostics) = call.finish(guarded(async { self.schemas() }).await);
        Ok(Response::new(proto::SchemaResponse { diagnostics, ..schemas.unwrap_or_default() }))
    }

    async fn validate_provider_config(
        &self,
        request: Request<proto::ValidateProviderRequest>,
    ) -> Reply<proto::ValidateProviderResponse> {
        let mut call = Call::start("validate", "");
        let outcome = guarded(async { self.validate_provider(request.get_ref(), &mut call.diagnostics) }).await;
        Ok(Response::new(proto::ValidateProviderResponse { diagnostics: call.finish(outcome).1 }))
    }

    async fn validate_resource_config(
        &self,
        request: Request<proto::ConfigRequest>,
    ) -> Reply<proto::DiagnosticsResponse> {
        let request = request.get_ref();
        let mut call = Call::start("validate", &request.type_name);
        let outcome = guarded(async { self.validate_resource(request, &mut call.diagnostics) }).await;
        Ok(call.reply_with_diagnostics(outcome))
    }

    async fn validate_data_resource_config(
        &self,
        request: Request<proto::ConfigRequest>,
    ) -> Reply<proto::DiagnosticsResponse> {
        let request = request.get_ref();
        let mut call = Call::start("validate data", &request.type_name);
        let outcome = guarded(async { self.validate_data_source(request, &mut call.diagnostics) }).await;
        Ok(call.reply_with_diagnostics(outcome))
    }

    async fn configure_provider(&self, request: Request<proto::ConfigureRequest>) -> Reply<proto::DiagnosticsResponse> {
        let mut call = Call::start("configure", "");
        let outcome = guarded(self.configure(request.get_ref(), &mut call.diagnostics)).await;
        Ok(call.reply_with_diagnostics(outcome))
    }

    async fn upgrade_resource_state(&self, request: Request<proto::UpgradeRequest>) -> Reply<proto::ValueResponse> {
        let proto::UpgradeRequest { type_name, version, raw_state } = request.get_ref();
        let mut call = Call::start("upgrade", type_name);
        let outcome =
            guarded(async { self.upgrade(type_name, *version, raw_state.as_ref(), &mut call.diagnostics) }).await;
        Ok(call.reply_with_value(outcome))
    }

    async fn move_resource_state(&self, request: Request<proto::MoveRequest>) -> Reply<proto::StateResponse> {
        let request = request.into_inner();
        let mut call = Call::start("move", &request.target_type_name);
        let outcome = guarded(async { self.move_state(&request, &mut call.diagnostics) }).await;
        let (state, diagnostics) = call.finish(outcome);
        Ok(Response::new(proto::StateResponse { state, diagnostics, private: request.source_private, identity: None }))
    }

    async fn read_resource(&self, request: Request<proto::ReadRequest>) -> Reply<proto::StateResponse> {
        let request = request.into_inner();
        let mut call = Call::start("read", &request.type_name);
        let outcome = guarded(self.read(&request, &mut call.diagnostics)).await;
        let (saved, diagnostics) = call.finish(outcome);
        let Saved { state, private, identity } =
            saved.unwrap_or(Saved { state: request.current_state, private: request.private, identity: None });
        Ok(Response::new(proto::StateResponse { state, diagnostics, private, identity }))
    }

    async fn plan_resource_change(&self, request: Request<proto::PlanRequest>) -> Reply<proto::PlanResponse> {
        let request = request.get_ref();
        let mut call = Call::start("plan", &request.type_name);
        let outcome = guarded(self.plan(request, &mut call.diagnostics)).await;
        let (plan, diagnostics) = call.finish(outcome);
        Ok(Response::new(proto::PlanResponse {
            diagnostics,
            legacy_type_system: self.legacy_type_system,
            ..plan.unwrap_or_default()
        }))
    }

    async fn apply_resource_change(&self, request: Request<proto::ApplyRequest>) -> Reply<proto::ApplyResponse> {
        let request = request.into_inner();
        let mut call = Call::start("apply", &request.type_name);
        let outcome = guarded(self.apply(&request, &mut call.diagnostics)).await;
        let (saved, diagnostics) = call.finish(outcome);
        let Saved { state, private, identity } = saved.unwrap_or_else(|| Saved {
            identity: None,
            state: request.prior_state,
            private: private::prior(&request.planned_private).to_vec(),
        });
        Ok(Response::new(proto::ApplyResponse {
            new_state: state,
            private,
            identity,
            diagnostics,
            legacy_type_system: self.legacy_type_system,
        }))
    }

    async fn import_resource_state(&self, request: Request<proto::ImportRequest>) -> Reply<proto::ImportResponse> {
        let request = request.get_ref();
        let mut call = Call::start("import", &request.type_name);
        let outcome = guarded(self.import(request, &mut call.diagnostics)).await;
        let (imported, diagnostics) = call.finish(outcome);
        Ok(Response::new(proto::ImportResponse { imported_resources: imported.into_iter().collect(), diagnostics }))
    }

    async fn generate_resource_config(&self, request: Request<proto::GenerateRequest>) -> Reply<proto::ValueResponse> {
        let request = request.get_ref();
        let mut call = Call::start("generate", &request.type_name);
        let outcome = guarded(async { self.generate(request, &mut call.diagnostics) }).await;
        Ok(call.reply_with_value(outcome))
    }

    async fn read_data_source(&self, request: Request<proto::ConfigRequest>) -> Reply<proto::ValueResponse> {
        let request = request.get_ref();
        let mut call = Call::start("read data", &request.type_name);
        let outcome = guarded(self.read_data(request, &mut call.diagnostics)).await;
        Ok(call.reply_with_value(outcome))
    }

    async fn validate_ephemeral_resource_config(
        &self,
        request: Request<proto::ConfigRequest>,
    ) -> Reply<proto::DiagnosticsResponse> {
        let request = request.get_ref();
        let mut call = Call::start("validate ephemeral", &request.type_name);
        let outcome = guarded(async { self.validate_ephemeral(request, &mut call.diagnostics) }).await;
        Ok(call.reply_with_diagnostics(outcome))
    }

    async fn open_ephemeral_resource(&self, request: Request<proto::ConfigRequest>) -> Reply<proto::OpenResponse> {
        let request = request.get_ref();
        let mut call = Call::start("open", &request.type_name);
        let outcome = guarded(self.open(request, &mut call.diagnostics)).await;
        let (saved, diagnostics) = call.finish(outcome);
        let Saved { state, private, .. } = saved.unwrap_or_default();
        Ok(Response::new(proto::OpenResponse { diagnostics, result: state, private }))
    }

    async fn close_ephemeral_resource(
        &self,
        request: Request<proto::CloseRequest>,
    ) -> Reply<proto::DiagnosticsResponse> {
        let request = request.get_ref();
        Ok(Call::start("close", &request.type_name).reply_with_diagnostics(guarded(self.close(request)).await))
    }

    async fn get_resource_identity_schemas(&self, _: Request<proto::Empty>) -> Reply<proto::IdentitySchemasResponse> {
        Ok(Response::new(self.identity_schemas()))
    }

    async fn upgrade_resource_identity(
        &self,
        request: Request<proto::UpgradeRequest>,
    ) -> Reply<proto::IdentityResponse> {
        let request = request.get_ref();
        let mut call = Call::start("upgrade identity", &request.type_name);
        let outcome = guarded(async { self.upgrade_identity(request, &mut call.diagnostics) }).await;
        let (identity, diagnostics) = call.finish(outcome);
        Ok(Response::new(proto::IdentityResponse { identity: identity.flatten(), diagnostics }))
    }

    async fn validate_list_resource_config(
        &self,
        request: Request<proto::ConfigRequest>,
    ) -> Reply<proto::DiagnosticsResponse> {
        let request = request.get_ref();
        let mut call = Call::start("validate list", &request.type_name);
        let outcome = guarded(async { self.validate_list(request, &mut call.diagnostics) }).await;
        Ok(call.reply_with_diagnostics(outcome))
    }

    type ListResourceStream = BoxStream<'static, Result<proto::ListEvent, Status>>;

    async fn list_resource(&self, request: Request<proto::ListRequest>) -> Reply<Self::ListResourceStream> {
        let request = request.get_ref();
        let mut call = Call::start("list", &request.type_name);
        let outcome = guarded(self.list(request, &mut call.diagnostics)).await;
        let (events, diagnostics) = call.finish(outcome);
        let problems = (!diagnostics.is_empty()).then(|| proto::ListEvent { diagnostics, ..Default::default() });
        Ok(Response::new(Box::pin(stream::iter(events.into_iter().flatten().chain(problems).map(Ok)))))
    }

    async fn get_functions(&self, _: Request<proto::Empty>) -> Reply<proto::FunctionsResponse> {
        let (functions, diagnostics) = Call::start("functions", "").finish(guarded(async { self.signatures() }).await);
        Ok(Response::new(proto::FunctionsResponse { functions: functions.unwrap_or_default(), diagnostics }))
    }

    async fn call_function(&self, request: Request<proto::CallRequest>) -> Reply<proto::CallResponse> {
        let request = request.get_ref();
        let call = Call::start("call function", &request.name);
        Ok(call.reply_with_result(guarded(async { self.run_function(request) }).await))
    }

    async fn validate_action_config(
        &self,
        request: Request<proto::ConfigRequest>,
    ) -> Reply<proto::DiagnosticsResponse> {
        let request = request.get_ref();
        let mut call = Call::start("validate action", &request.type_name);
        let outcome = guarded(async { self.validate_action(request, &mut call.diagnostics) }).await;
        Ok(call.reply_with_diagnostics(outcome))
    }

    async fn plan_action(&self, request: Request<proto::ConfigRequest>) -> Reply<proto::DiagnosticsResponse> {
        let request = request.get_ref();
        let mut call = Call::start("plan action", &request.type_name);
        let outcome = guarded(self.plan_invocation(request, &mut call.diagnostics)).await;
        Ok(call.reply_with_diagnostics(outcome))
    }

    type InvokeActionStream = BoxStream<'static, Result<proto::ActionEvent, Status>>;

    async fn invoke_action(&self, request: Request<proto::ConfigRequest>) -> Reply<Self::InvokeActionStream> {
        Ok(Response::new(self.invoke(request.into_inner()).await.map(Ok).boxed()))
    }

    async fn stop_provider(&self, _: Request<proto::Empty>) -> Reply<proto::Empty> {
        tracing::info!("asked to stop");
        self.stop.cancel();
        Ok(Response::new(proto::Empty {}))
    }
}
