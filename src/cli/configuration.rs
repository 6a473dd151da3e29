//! Reading a module's files, and changing which provider they ask for. Every other byte of a file stays.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hcl_edit::Span;
use hcl_edit::expr::{Expression, Object, ObjectKey};
use hcl_edit::structure::{Block, Body};
use hcl_edit::visit::{self, Visit};

pub fn files_in(dir: &Path) -> Result<Vec<PathBuf>> {
    let is_configuration = |name: &str| {
        !name.starts_with('.') && [".tf", ".tf.json", ".tofu", ".tofu.json"].iter().any(|end| name.ends_with(end))
    };
    let entries = fs::read_dir(dir).with_context(|| format!("Could not list {}", dir.display()))?.flatten();
    let mut files = Vec::from_iter(
        entries.filter(|entry| is_configuration(&entry.file_name().to_string_lossy())).map(|entry| entry.path()),
    );
    files.sort();
    Ok(files)
}

pub struct File {
    pub path: PathBuf,
    pub text: String,
}

/// An entry of `required_providers`. The ranges are those of its values in the file, with their quotes.
pub struct Requirement {
    pub address: String,
    pub source: Range<usize>,
    pub version: Option<Range<usize>>,
}

struct Requirements(Vec<Requirement>);

fn field<'a>(object: &'a Object, name: &str) -> Option<&'a Expression> {
    let is_it = |key: &ObjectKey| match key {
        ObjectKey::Ident(key) => key.as_str() == name,
        ObjectKey::Expression(key) => key.as_str() == Some(name),
    };
    object.iter().find(|(key, _)| is_it(key)).map(|(_, value)| value.expr())
}

impl Visit for Requirements {
    fn visit_object(&mut self, object: &Object) {
        if let Some((address, source)) = field(object, "source").and_then(|source| source.as_str().zip(source.span())) {
            let version = field(object, "version").and_then(Span::span);
            self.0.push(Requirement { address: address.to_lowercase(), source, version });
        }
        visit::visit_object(self, object);
    }
}

impl File {
    pub fn read(path: PathBuf) -> Result<Self> {
        let text = fs::read_to_string(&path).with_context(|| format!("Could not read {}", path.display()))?;
        Ok(Self { path, text })
    }

    fn is_json(&self) -> bool {
        self.path.extension().is_some_and(|end| end == "json")
    }

    /// The CLIs allow a byte order mark and the parser does not. Spaces in its place keep every position.
    fn parsable(&self) -> String {
        self.text.strip_prefix('\u{feff}').map_or_else(|| self.text.clone(), |rest| format!("   {rest}"))
    }

    fn unparsable(&self) -> String {
        format!("Could not parse {}", self.path.display())
    }

    /// The blocks at the top level. A JSON file has none.
    pub fn blocks(&self) -> Result<Vec<Block>> {
        let body = if self.is_json() { Ok(Body::new()) } else { self.parsable().parse() };
        Ok(body.with_context(|| self.unparsable())?.into_blocks().collect())
    }

    pub fn requirements(&self) -> Result<Vec<Requirement>> {
        let mut found = Requirements(Vec::new());
        if !self.text.contains("required_providers") {
            return Ok(found.0);
        }
        if self.is_json() {
            // On one line and in brackets, JSON is an expression of HCL.
            let line = format!("[{}]", self.parsable().replace(['\r', '\n'], " "));
            let wrapped: Expression = line.parse().with_context(|| self.unparsable())?;
            found.visit_expr(&wrapped);
            let unwrapped = |range: &Range<usize>| range.start - 1..range.end - 1;
            for requirement in &mut found.0 {
                (requirement.source, requirement.version) =
                    (unwrapped(&requirement.source), requirement.version.as_ref().map(unwrapped));
            }
        }
        for settings in self.blocks()?.iter().filter(|block| block.has_ident("terraform")) {
            settings.body.get_blocks("required_providers").for_each(|block| found.visit_block(block));
        }
        Ok(found.0)
    }

    /// The text with each range replaced.
    pub fn with(&self, mut edits: Vec<(Range<usize>, String)>) -> String {
        edits.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
        let mut text = self.text.clone();
        edits.into_iter().for_each(|(range, new)| text.replace_range(range, &new));
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_source_and_the_version_change() {
        let block = "# source = \"bpg/proxmox\"\nterraform {\n  required_providers {\n    pve = {\n      version = OLD_VERSION  # größer\n      \"source\"  = OLD_SOURCE\n    }\n  }\n}\nlocals { a = { source = \"bpg/proxmox\" } }\n";
        let json = "\n{\"terraform\": {\"required_providers\":\n [{\"pve\": {\"source\": OLD_SOURCE,\n\"version\":OLD_VERSION}}]}}\n";
        let windows = format!("\u{feff}{}", block.replace('\n', "\r\n"));
        for (name, template) in [("a.tf", block), ("a.tf", &windows), ("a.tf.json", json)] {
            let filled = |source, version| template.replace("OLD_SOURCE", source).replace("OLD_VERSION", version);
            let file = File { path: name.into(), text: filled("\"BPG/proxmox\"", "\">= 0.66\"") };
            let [found] = <[Requirement; 1]>::try_from(file.requirements().unwrap()).ok().unwrap();
            assert_eq!(found.address, "bpg/proxmox");
            let edits = vec![(found.source, "\"a\"".to_owned()), (found.version.unwrap(), "\"b\"".to_owned())];
            assert_eq!(file.with(edits), filled("\"a\"", "\"b\""));
        }
    }
}
