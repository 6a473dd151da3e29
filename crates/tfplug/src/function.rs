//! Functions that expressions call.

use crate::{Diagnostic, Type, Value};

/// A function that a configuration calls as `provider::NAME::FUNCTION(...)`.
///
/// It gets no context, and the CLI requires the same result whenever the arguments are the same.
pub trait Function: Send + Sync {
    /// Its parameters and the type of its result.
    fn signature(&self) -> Signature;

    /// Gets one argument for each parameter, converted to its type, and then any variadic ones.
    fn call(&self, arguments: &[Value]) -> Result<Value, FunctionError>;
}

/// What a function takes and returns.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Signature {
    /// What the function does, as editors and generated documentation show it.
    pub description: String,
    /// The parameters that every call must fill, in order.
    pub parameters: Vec<Parameter>,
    /// The parameter that takes any number of further arguments.
    pub variadic: Option<Parameter>,
    /// The type of the result.
    pub result: Type,
}

impl Signature {
    /// A signature with a fixed number of parameters.
    pub fn new(parameters: impl IntoIterator<Item = Parameter>, result: Type, description: impl Into<String>) -> Self {
        Self { description: description.into(), parameters: parameters.into_iter().collect(), variadic: None, result }
    }

    /// Lets any number of further arguments follow.
    pub fn with_variadic(self, parameter: Parameter) -> Self {
        Self { variadic: Some(parameter), ..self }
    }
}

/// One parameter of a function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Parameter {
    /// What the CLI calls it in errors.
    pub name: String,
    /// The type that the CLI converts the argument to.
    pub ty: Type,
    /// What it means, as editors and generated documentation show it.
    pub description: String,
    /// Without this, the CLI refuses a null argument. Its parts may be null either way.
    pub allows_null: bool,
    /// Without this, the CLI skips a call whose argument has an unknown part, and takes the result as unknown.
    pub allows_unknown: bool,
}

impl Parameter {
    /// A parameter whose argument is known and not null.
    pub fn new(name: impl Into<String>, ty: Type, description: impl Into<String>) -> Self {
        Self { name: name.into(), ty, description: description.into(), allows_null: false, allows_unknown: false }
    }

    /// Lets the argument be null.
    pub fn allow_null(self) -> Self {
        Self { allows_null: true, ..self }
    }

    /// Lets the argument, or parts of it, be unknown. The result may then hold unknowns too.
    pub fn allow_unknown(self) -> Self {
        Self { allows_unknown: true, ..self }
    }
}

/// Why a call failed. The CLI prints it as it is, so it must hold no secret.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FunctionError {
    /// A clause without a full stop, which the CLI puts at the end of its own sentence.
    pub message: String,
    /// The position of the argument at fault, counted from zero.
    pub argument: Option<usize>,
}

impl FunctionError {
    /// An error that points at the whole call.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), argument: None }
    }

    /// Points it at an argument, counted from zero.
    pub fn at(self, argument: usize) -> Self {
        Self { argument: Some(argument), ..self }
    }
}

impl From<Diagnostic> for FunctionError {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::new(format!("{}. {}", diagnostic.summary, diagnostic.detail).trim_end_matches(['.', ' ']))
    }
}
