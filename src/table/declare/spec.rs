//! What is said of a type as a whole.

use tfplug::Block;

use crate::table::Attr;

/// What the schema and the manual say of a resource or a data source.
pub struct Spec {
    /// The type's names, the best known first.
    pub names: &'static [&'static str],
    pub doc: &'static str,
    pub attrs: &'static [Attr],
    /// An example of the id that `import` takes.
    pub import_id: Option<&'static str>,
    /// The privileges that it needs, and where.
    pub privileges: &'static str,
}

impl Spec {
    /// The best known of its names.
    pub fn name(&self) -> &'static str {
        self.names.first().copied().unwrap_or_default()
    }

    pub fn schema(&self) -> Block {
        super::schema::schema(self.attrs, self.doc)
    }
}
