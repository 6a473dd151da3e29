//! The life of an action.

use std::sync::Arc;

use futures_util::{Stream, StreamExt};
use tokio_stream::wrappers::UnboundedReceiverStream;

use super::Service;
use super::call::Call;
use super::guard::guarded;
use crate::wire::proto::{self, action_event::Kind};
use crate::{Diagnostic, Diagnostics, Invocation, Provider};

impl<P: Provider> Service<P> {
    pub(super) fn validate_action(
        &self,
        request: &proto::ConfigRequest,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        let (action, shape) = self.actions.get(&request.type_name)?;
        action.validate(&shape.decode(request.config.as_ref())?, diagnostics);
        Ok(())
    }

    pub(super) async fn plan_invocation(
        &self,
        request: &proto::ConfigRequest,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        let (action, shape) = self.actions.get(&request.type_name)?;
        action.plan(self.context()?, shape.decode(request.config.as_ref())?, diagnostics).await
    }

    /// The action gets a task of its own, so that a CLI that hangs up asks it to stop and does not cut it off.
    pub(super) async fn invoke(
        &self,
        request: proto::ConfigRequest,
    ) -> impl Stream<Item = proto::ActionEvent> + use<P> {
        let prepared = guarded(async {
            let (action, shape) = self.actions.get(&request.type_name)?;
            Ok::<_, Diagnostic>((
                Arc::clone(action),
                Arc::clone(self.context()?),
                shape.decode(request.config.as_ref())?,
            ))
        })
        .await;
        let (events, received) = tokio::sync::mpsc::unbounded_channel();
        let stop = self.stop.child_token();
        // Weak, so that a clone of the invocation that outlives the action cannot keep the stream open.
        let progress = events.downgrade();
        let invocation = Invocation::new(stop.clone(), move |message| {
            if let Some(events) = progress.upgrade() {
                let _ = events.send(Kind::Progress(proto::ActionProgress { message }));
            }
        });
        tokio::spawn(async move {
            let mut call = Call::start("invoke action", &request.type_name);
            let outcome = guarded(async {
                let (action, context, config) = prepared?;
                action.invoke(&context, config, &invocation, &mut call.diagnostics).await
            })
            .await;
            let _ = events.send(Kind::Completed(proto::DiagnosticsResponse { diagnostics: call.finish(outcome).1 }));
        });
        let stop_with_stream = stop.drop_guard();
        UnboundedReceiverStream::new(received).map(move |kind| {
            let _ = &stop_with_stream;
            proto::ActionEvent { kind: Some(kind) }
        })
    }
}
