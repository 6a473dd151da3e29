//! The optional arguments of the resources in a configuration, and edits to them.

use hcl_edit::Ident;
use hcl_edit::expr::Expression;
use hcl_edit::structure::{Attribute, Block, Body};
use serde_json::Value;

#[derive(Clone)]
pub struct Argument {
    /// The resource's.
    pub address: String,
    /// The blocks around it, of which the first is meant, and then its name.
    pub path: Vec<String>,
    /// As a schema has it, such as `bool` or `set`.
    ty: String,
    is_written: bool,
}

/// What happens to an argument.
#[derive(Clone, Copy, PartialEq)]
pub enum Edit {
    Set(&'static str),
    Remove,
}

pub const FALSE: Edit = Edit::Set("false");
pub const NO_TEXT: Edit = Edit::Set("\"\"");
pub const NO_ITEMS: Edit = Edit::Set("[]");
pub const NONSENSE: Edit = Edit::Set("\"?!\"");
pub const NEGATIVE: Edit = Edit::Set("-7");

fn address_of(block: &Block) -> String {
    Vec::from_iter(block.labels.iter().map(|label| label.as_str())).join(".")
}

/// `schemas` is what the CLI prints as a provider's `resource_schemas`.
pub fn all_in(configuration: &Body, schemas: &Value) -> Vec<Argument> {
    let of_resource =
        |block: &Block| within(&address_of(block), &[], &block.body, &schemas[block.labels[0].as_str()]["block"]);
    configuration.get_blocks("resource").flat_map(of_resource).collect()
}

fn within(address: &str, around: &[String], body: &Body, schema: &Value) -> Vec<Argument> {
    let (members, mut found) = (|key| schema[key].as_object().into_iter().flatten(), Vec::new());
    let path_to = |name: &String| [around, std::slice::from_ref(name)].concat();
    for (name, attribute) in
        members("attributes").filter(|(name, attribute)| attribute["optional"] == true && *name != "id")
    {
        let ty = attribute["type"].as_str().or(attribute["type"][0].as_str()).unwrap_or_default().to_owned();
        found.push(Argument {
            address: address.to_owned(),
            path: path_to(name),
            ty,
            is_written: body.has_attribute(name),
        });
    }
    for (name, nested) in members("block_types") {
        let first = body.get_blocks(name).next();
        found
            .extend(first.into_iter().flat_map(|block| within(address, &path_to(name), &block.body, &nested["block"])));
    }
    found
}

impl Argument {
    pub fn name(&self) -> &str {
        self.path.last().unwrap()
    }

    pub fn takes(&self, edit: Edit) -> bool {
        match edit {
            FALSE => self.ty == "bool",
            NO_TEXT | NONSENSE => self.ty == "string",
            NO_ITEMS => self.ty == "list" || self.ty == "set",
            NEGATIVE => self.ty == "number",
            _ => self.is_written,
        }
    }

    pub fn resource_in<'a>(&self, configuration: &'a mut Body) -> &'a mut Block {
        configuration.get_blocks_mut("resource").find(|block| address_of(block) == self.address).unwrap()
    }

    pub fn edit(&self, resource: &mut Block, edit: Edit) {
        let around = self.path[..self.path.len() - 1].iter();
        let body = around.fold(&mut resource.body, |body, name| &mut body.get_blocks_mut(name).next().unwrap().body);
        body.set_prefer_oneline(false);
        body.remove_attribute(self.name());
        if let Edit::Set(value) = edit {
            body.push(Attribute::new(Ident::new(self.name()), value.parse::<Expression>().unwrap()));
        }
    }

    pub fn value_in<'a>(&self, state: &'a Value) -> &'a Value {
        self.path.iter().fold(state, |value, name| &value.get(0).unwrap_or(value)[name])
    }
}
