//! The place of an attribute within a resource.

use std::fmt;

/// One step from a value to a part of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// To an attribute or a nested block, by name.
    Attribute(String),
    /// To an element of a list, counted from zero.
    Index(usize),
    /// To an entry of a map.
    Key(String),
}

/// The way from a block to a value within it. The default is the block itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Path(Vec<Step>);

impl Path {
    /// The steps, outermost first.
    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    /// The path of an attribute of the object at this path.
    pub fn attribute(&self, name: &str) -> Self {
        self.then(Step::Attribute(name.to_owned()))
    }

    /// The path of an element of the list at this path.
    pub fn index(&self, index: usize) -> Self {
        self.then(Step::Index(index))
    }

    /// The path of an entry of the map at this path.
    pub fn key(&self, key: &str) -> Self {
        self.then(Step::Key(key.to_owned()))
    }

    fn then(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }
}

/// Reads dotted names in which a number is an index: `"disk.0.size"`.
impl From<&str> for Path {
    fn from(dotted: &str) -> Self {
        let step = |name: &str| name.parse().map_or_else(|_| Step::Attribute(name.to_owned()), Step::Index);
        Self(dotted.split('.').map(step).collect())
    }
}

impl fmt::Display for Path {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(position, step)| match step {
            Step::Attribute(name) if position == 0 => write!(out, "{name}"),
            Step::Attribute(name) => write!(out, ".{name}"),
            Step::Index(index) => write!(out, "[{index}]"),
            Step::Key(key) => write!(out, "[{key:?}]"),
        })
    }
}
