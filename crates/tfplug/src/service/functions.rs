//! Signatures and calls of functions.

use std::collections::BTreeMap;

use super::{Service, schemas};
use crate::wire::{Purpose, Shape, proto};
use crate::{Diagnostic, Diagnostics, FunctionError, Provider, Signature, Value};

impl<P: Provider> Service<P> {
    pub(super) fn signatures(&self) -> Result<BTreeMap<String, proto::Function>, Diagnostic> {
        let mut signatures = BTreeMap::new();
        for (name, function) in &self.functions {
            let signature = function.signature();
            let parameters = signature.parameters.iter().chain(&signature.variadic);
            for ty in parameters.map(|parameter| &parameter.ty).chain([&signature.result]) {
                schemas::check(&format!("the function {name}"), &ty.into())?;
            }
            signatures.insert(name.clone(), signature.into());
        }
        Ok(signatures)
    }

    pub(super) fn run_function(&self, request: &proto::CallRequest) -> Result<proto::DynamicValue, FunctionError> {
        let function = self.functions.get(&request.name).ok_or_else(|| {
            FunctionError::new(format!("this release of the provider has no function {:?}", request.name))
        })?;
        let signature = function.signature();
        let arguments = decode_arguments(&signature, &request.arguments)?;
        let result = function.call(&arguments).map_err(|error| {
            // The CLI uses the position as an index into the call's arguments.
            FunctionError { argument: error.argument.filter(|index| *index < arguments.len()), ..error }
        })?;
        let mut misfits = Diagnostics::new();
        let result = Shape::from(&signature.result).encode(result, Purpose::Plan, &mut misfits);
        if misfits.is_empty() {
            Ok(result)
        } else {
            Err(FunctionError::new("the result has the wrong type. This is a bug in the provider; please report it"))
        }
    }
}

fn decode_arguments(signature: &Signature, sent: &[proto::DynamicValue]) -> Result<Vec<Value>, FunctionError> {
    if sent.len() < signature.parameters.len() {
        return Err(FunctionError::new("there are too few arguments"));
    }
    let decode = |(index, argument)| {
        let parameter = signature.parameters.get::<usize>(index).or(signature.variadic.as_ref());
        let parameter = parameter.ok_or_else(|| FunctionError::new("there are too many arguments"))?;
        Shape::from(&parameter.ty).decode(Some(argument)).map_err(|error| FunctionError::from(error).at(index))
    };
    sent.iter().enumerate().map(decode).collect()
}
