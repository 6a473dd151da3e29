//! The diagnostics of one call, and its lines in the log, which never hold values.

use tonic::Response;

use crate::wire::proto;
use crate::{Diagnostic, Diagnostics, FunctionError};

pub struct Call<'a> {
    name: &'static str,
    type_name: &'a str,
    pub diagnostics: Diagnostics,
}

impl<'a> Call<'a> {
    pub fn start(name: &'static str, type_name: &'a str) -> Self {
        tracing::trace!(call = name, type_name, "call started");
        Self { name, type_name, diagnostics: Diagnostics::new() }
    }

    pub fn finish<T>(mut self, outcome: Result<T, Diagnostic>) -> (Option<T>, Vec<proto::Diagnostic>) {
        let result = outcome.map_err(|error| self.diagnostics.push(error)).ok();
        let failed = self.diagnostics.iter().any(Diagnostic::is_error);
        tracing::debug!(call = self.name, type_name = self.type_name, failed, "call finished");
        (result, self.diagnostics.into_iter().map(Into::into).collect())
    }

    pub fn reply_with_diagnostics(self, outcome: Result<(), Diagnostic>) -> Response<proto::DiagnosticsResponse> {
        Response::new(proto::DiagnosticsResponse { diagnostics: self.finish(outcome).1 })
    }

    pub fn reply_with_value(self, outcome: Result<proto::DynamicValue, Diagnostic>) -> Response<proto::ValueResponse> {
        let (value, diagnostics) = self.finish(outcome);
        Response::new(proto::ValueResponse { value, diagnostics })
    }

    pub fn reply_with_result(
        self,
        outcome: Result<proto::DynamicValue, FunctionError>,
    ) -> Response<proto::CallResponse> {
        tracing::debug!(call = self.name, type_name = self.type_name, failed = outcome.is_err(), "call finished");
        Response::new(match outcome {
            Ok(result) => proto::CallResponse { result: Some(result), error: None },
            Err(FunctionError { message, argument }) => {
                let error = proto::CallError { text: message, argument: argument.map(|index| index as i64) };
                proto::CallResponse { result: None, error: Some(error) }
            }
        })
    }
}
