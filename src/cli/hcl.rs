//! Writing HCL as `fmt` leaves it.

use tfplug::{Presence, Value};

use crate::table::{Attr, Syntax};

/// A block whose body is a configuration of these attributes.
pub fn block(header: &str, attrs: &[Attr], config: &Value) -> String {
    let (mut arguments, mut blocks) = (Vec::new(), Vec::new());
    for attr in attrs {
        let value = config.get(attr.name);
        match attr
            .group()
            .filter(|group| !matches!(group.syntax, Syntax::Object | Syntax::Map | Syntax::List | Syntax::Set))
        {
            Some(group) => {
                blocks.extend(group.entries(value).into_iter().map(|(_, entry)| block(attr.name, group.attrs, entry)))
            }
            None if value.is_null() || attr.presence == Presence::Computed => {}
            None => arguments.push((attr.name, expression(value))),
        }
    }
    wrap(header, &arguments, blocks)
}

pub fn wrap(header: &str, arguments: &[(&str, String)], blocks: Vec<String>) -> String {
    let width = arguments.iter().map(|(name, _)| name.len()).max().unwrap_or_default();
    let aligned: String = arguments.iter().map(|(name, text)| format!("{name:width$} = {text}\n")).collect();
    let parts: Vec<String> = [aligned].into_iter().chain(blocks).filter(|part| !part.is_empty()).collect();
    let indent = |line: &str| if line.is_empty() { "\n".to_owned() } else { format!("  {line}\n") };
    format!("{header} {{\n{}}}\n", parts.join("\n").lines().map(indent).collect::<String>())
}

fn expression(value: &Value) -> String {
    match value {
        Value::Null | Value::Unknown => "null".to_owned(),
        Value::Bool(flag) => flag.to_string(),
        Value::Int(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        Value::String(text) => quoted(text),
        Value::List(items) => format!("[{}]", Vec::from_iter(items.iter().map(expression)).join(", ")),
        Value::Object(fields) if fields.is_empty() => "{}".to_owned(),
        Value::Object(fields) => {
            let pairs = fields.iter().map(|(name, field)| format!("{} = {}", quoted(name), expression(field)));
            format!("{{ {} }}", Vec::from_iter(pairs).join(", "))
        }
    }
}

/// Text that stays text: no quote ends it, and no `${` or `%{` in it is evaluated.
pub fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    let mut previous = ' ';
    for letter in text.chars() {
        match letter {
            '"' | '\\' => quoted.extend(['\\', letter]),
            '\n' => quoted.push_str("\\n"),
            // Doubling the sign would be misread after another sign, and an escaped brace never is.
            '{' if matches!(previous, '$' | '%') && quoted.chars().rev().nth(1) == Some(previous) => {
                quoted.push_str("\\u007b")
            }
            '{' if matches!(previous, '$' | '%') => quoted.extend([previous, '{']),
            _ if letter.is_control() => quoted.push_str(&format!("\\u{:04x}", u32::from(letter))),
            _ => quoted.push(letter),
        }
        previous = letter;
    }
    quoted + "\""
}

/// A resource's label, from any text.
pub fn label(text: &str) -> String {
    let label = text.to_lowercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    if label.starts_with(|first: char| first.is_ascii_digit()) { format!("_{label}") } else { label }
}
