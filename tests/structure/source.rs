//! The files under `src`, as tokens.

use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

pub struct SourceFile {
    /// Below `src`, such as `table/keys.rs`.
    pub path: String,
    /// Without the unit tests at its end.
    pub tokens: Vec<TokenTree>,
}

impl SourceFile {
    pub fn parse(path: &str, text: &str) -> Self {
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        Self { path: path.to_owned(), tokens: code.parse::<TokenStream>().unwrap().into_iter().collect() }
    }

    pub fn module(&self) -> Vec<&str> {
        self.path.trim_end_matches(".rs").split('/').filter(|part| !["mod", "lib", "main"].contains(part)).collect()
    }

    /// Its tokens, and those inside each pair of brackets.
    pub fn sequences(&self) -> Vec<Vec<TokenTree>> {
        let mut all = vec![self.tokens.clone()];
        let mut next = 0;
        while let Some(tokens) = all.get(next).cloned() {
            all.extend(tokens.iter().filter_map(inside));
            next += 1;
        }
        all
    }
}

pub fn inside(token: &TokenTree) -> Option<Vec<TokenTree>> {
    let TokenTree::Group(group) = token else { return None };
    Some(group.stream().into_iter().collect())
}

/// A pair of round brackets is `(`.
pub fn is(token: &TokenTree, text: &str) -> bool {
    match token {
        TokenTree::Group(group) => text == "(" && group.delimiter() == Delimiter::Parenthesis,
        _ => format!("{token}") == text,
    }
}

pub fn all() -> Vec<SourceFile> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut folders, mut files) = (vec![root.clone()], Vec::new());
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else {
                let name = path.strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/");
                files.push(SourceFile::parse(&name, &fs::read_to_string(path).unwrap()));
            }
        }
    }
    files
}
