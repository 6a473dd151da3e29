//! Paths and ids with attributes in them: `/nodes/{node_name}/dns`.

use pve::ApiPath;
use regex_lite::Regex;
use tfplug::Value;

use crate::table::{self, Attr};

/// One or more forms, joined by `|`.
#[derive(Clone, Copy)]
pub struct Template(pub &'static str);

/// Each stretch of fixed text, with the attribute that follows it.
fn pieces(form: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    form.split('}').map(|piece| piece.split_once('{').map_or((piece, None), |(text, name)| (text, Some(name))))
}

fn names(form: &str) -> impl Iterator<Item = &str> {
    pieces(form).filter_map(|(_, name)| name)
}

fn text_of(value: &Value) -> Option<String> {
    value.as_text().map(str::to_owned).or_else(|| value.as_int().map(|number| number.to_string()))
}

fn fill(form: &str, object: &Value) -> Option<String> {
    let piece = |(text, name): (&str, Option<&str>)| match name {
        Some(name) => Some(format!("{text}{}", text_of(object.get(name))?)),
        None => Some(text.to_owned()),
    };
    pieces(form).map(piece).collect()
}

impl Template {
    pub fn forms(self) -> impl Iterator<Item = &'static str> {
        self.0.split('|')
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        self.forms().flat_map(names)
    }

    /// The form that applies; none while an attribute is unknown.
    fn form(self, object: &Value) -> Option<&'static str> {
        let is_known = self.names().all(|name| !object.get(name).is_unknown());
        self.forms().find(|form| is_known && fill(form, object).is_some())
    }

    pub fn text(self, object: &Value) -> Option<String> {
        fill(self.form(object)?, object)
    }

    pub fn segments(self, object: &Value) -> Option<Vec<String>> {
        self.form(object)?.split('/').filter(|part| !part.is_empty()).map(|part| fill(part, object)).collect()
    }

    /// The attributes that `text` stands for, by the first form that fits it.
    pub fn parse(self, attrs: &'static [Attr], text: &str) -> Option<Value> {
        self.forms().find_map(|form| {
            let piece = |(text, name): (&str, Option<&str>)| regex_lite::escape(text) + name.map_or("", |_| "(.+?)");
            let found =
                Regex::new(&format!("^{}$", pieces(form).map(piece).collect::<String>())).ok()?.captures(text)?;
            let field = |(index, name): (usize, &'static str)| {
                let kind = table::find(attrs, name)?.kind()?;
                let value = kind.decode(found.get(index + 1)?.as_str())?;
                kind.check(&value).is_ok().then_some((name, value))
            };
            names(form).enumerate().map(field).collect::<Option<Vec<_>>>().map(Value::object)
        })
    }
}

pub fn api_path(segments: &[String]) -> ApiPath {
    segments.iter().fold(ApiPath::default(), |path, segment| path.join(segment))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::kind::{Int, Text};
    use crate::table::local;

    const ATTRS: &[Attr] = &[local("pool", &Text, ""), local("vm", &Int::ANY, ""), local("storage", &Text, "")];
    const MEMBER: Template = Template("{pool}/vm/{vm}|{pool}/storage/{storage}");

    #[test]
    fn an_id_goes_there_and_back() {
        for id in ["a/b/vm/100", "a/vm/b/storage/local"] {
            assert_eq!(MEMBER.text(&MEMBER.parse(ATTRS, id).unwrap()).unwrap(), id);
        }
        assert_eq!(MEMBER.parse(ATTRS, "a/vm/x"), None);
    }

    #[test]
    fn no_form_applies_while_an_attribute_is_unknown() {
        let object = Value::object([("pool", "a".into()), ("vm", Value::Unknown), ("storage", "local".into())]);
        assert_eq!(MEMBER.text(&object), None);
    }
}
