//! A function with a dynamic parameter and a dynamic result.

use tfplug::{Function, FunctionError, Parameter, Signature, Type, Value};

pub struct Dig;

impl Function for Dig {
    fn signature(&self) -> Signature {
        let value = Parameter::new("value", Type::dynamic(), "Where to start.").allow_null().allow_unknown();
        Signature::new([value], Type::dynamic(), "Follows keys into nested objects. A missing key gives null.")
            .with_variadic(Parameter::new("keys", Type::String, "The keys, outermost first."))
    }

    fn call(&self, arguments: &[Value]) -> Result<Value, FunctionError> {
        let mut value = &arguments[0];
        for (position, key) in arguments.iter().enumerate().skip(1) {
            if !matches!(value, Value::Object(_) | Value::Null | Value::Unknown) {
                return Err(FunctionError::new("only an object or a map has keys").at(position));
            }
            value = value.get(key.as_str().unwrap_or_default());
        }
        Ok(value.clone())
    }
}
