//! The functions that a configuration can call.

use pve::Size;
use tfplug::{Function, FunctionError, Parameter, Signature, Type, Value};

use crate::table::kind::Text;
use crate::table::{Attr, Spec, local};

const SIZE: Attr = local(
    "size",
    &Text,
    "A number and one of the units `K`, `M`, `G` and `T`, which count in steps of 1024. `B` or `iB` may follow.",
)
.required();

pub static SIZE_IN_GIB: Spec = Spec {
    names: &["size_in_gib"],
    doc: "Turns a size such as `512M` into the number of GiB that a disk's `size` takes.",
    attrs: &[SIZE],
    import_id: None,
    privileges: "None.",
};

pub struct SizeInGib;

impl Function for SizeInGib {
    fn signature(&self) -> Signature {
        Signature::new([Parameter::new(SIZE.name, Type::String, SIZE.doc)], Type::Number, SIZE_IN_GIB.doc)
    }

    fn call(&self, arguments: &[Value]) -> Result<Value, FunctionError> {
        let text = arguments.first().and_then(Value::as_str).unwrap_or_default().to_uppercase().replace(' ', "");
        let text = text.strip_suffix("IB").or(text.strip_suffix('B')).unwrap_or(&text);
        let size = Size::parse(text).ok().filter(|_| text.ends_with(['K', 'M', 'G', 'T']));
        size.map(|size| size.exact_gib().into())
            .ok_or_else(|| FunctionError::new("it must be a number with a unit, such as \"512M\" or \"1.5G\"").at(0))
    }
}

#[test]
fn a_size_needs_a_unit() {
    let call = |text: &str| SizeInGib.call(&[text.into()]).ok().and_then(|size| size.as_float());
    assert_eq!(["512M", "1.5 GiB", "2t", "4MB"].map(call), [0.5, 1.5, 2048.0, 0.003_906_25].map(Some));
    assert_eq!(["512", "", "M", "-1G", "512B", "1e400G"].map(call), [None; 6]);
}
