//! Imports go downward, planners do no I/O, and only the object engine builds an API path.

use ferrox::resources::AREAS;
use proc_macro2::TokenTree;

use crate::source::{self, SourceFile, inside, is};

/// The modules in a folder, from the bottom up. The folder's own `mod.rs` is above them all.
fn layers_of(folder: &[&str]) -> Option<Vec<&'static str>> {
    Some(match folder {
        [] => vec!["table", "report", "upcoming", "context", "engine", "resources", "provider", "cli"],
        ["resources"] => AREAS.iter().map(|area| area.name).collect(),
        ["resources", "files"] => vec!["content", "lifecycle", "transfer", "types", "lookup"],
        ["resources", "guest"] => {
            vec![
                "planning",
                "lookup",
                "guards",
                "preflight",
                "lifecycle",
                "vm",
                "container",
                "owner",
                "disk",
                "snapshot",
                "backup",
                "exec",
                "bootstrap",
                "actions",
                "data_sources",
                "query",
                "golden",
            ]
        }
        _ => return None,
    })
}

/// The paths that begin at the first token. A `{…}` in a `use` makes several.
fn paths_at(tokens: &[TokenTree]) -> Vec<Vec<String>> {
    match tokens {
        [TokenTree::Ident(name), first, second, rest @ ..] if is(first, ":") && is(second, ":") => {
            paths_at(rest).into_iter().map(|tail| [vec![name.to_string()], tail].concat()).collect()
        }
        [TokenTree::Ident(name), ..] => vec![vec![name.to_string()]],
        [group @ TokenTree::Group(_), ..] => inside(group)
            .unwrap()
            .split(|token| is(token, ","))
            .filter(|part| !part.is_empty())
            .flat_map(paths_at)
            .collect(),
        _ => vec![Vec::new()],
    }
}

/// Every path in the file that starts with `crate` or `super`, from the root of the crate.
fn imports_of(file: &SourceFile) -> Vec<Vec<String>> {
    let mut imports = Vec::new();
    for tokens in file.sequences() {
        let starts_a_path = |index: &usize| {
            let is_anchor = is(&tokens[*index], "crate") || is(&tokens[*index], "super");
            let continues_one = *index > 1 && is(&tokens[index - 1], ":") && is(&tokens[index - 2], ":");
            is_anchor && !continues_one
        };
        let written = (0..tokens.len()).filter(starts_a_path).flat_map(|index| paths_at(&tokens[index..]));
        for path in written.filter(|path| path.len() > 1) {
            let mut absolute = Vec::from_iter(file.module().into_iter().map(str::to_owned));
            for segment in path {
                match segment.as_str() {
                    "crate" => absolute.clear(),
                    "super" => drop(absolute.pop()),
                    _ => absolute.push(segment),
                }
            }
            imports.push(absolute);
        }
    }
    imports
}

fn upward_imports(file: &SourceFile) -> Vec<String> {
    let own = file.module();
    let goes_up = |import: &Vec<String>| {
        let shared = own.iter().zip(import).take_while(|(a, b)| *a == b).count();
        let (Some(layers), Some(from)) = (layers_of(&own[..shared]), own.get(shared)) else { return false };
        let height = |name: &str| layers.iter().position(|layer| *layer == name);
        let from = height(from).unwrap_or_else(|| panic!("{} is in no layer; add it to `layers_of`", file.path));
        import.get(shared).and_then(|name| height(name)).is_none_or(|to| to > from)
    };
    imports_of(file)
        .iter()
        .filter(|import| goes_up(import))
        .map(|import| format!("{} imports {}", file.path, import.join("::")))
        .collect()
}

#[test]
fn no_import_goes_up() {
    assert_eq!(Vec::from_iter(source::all().iter().flat_map(upward_imports)), [""; 0]);
}

#[test]
fn an_import_that_goes_up_is_found_however_it_is_written() {
    for (path, code, count) in [
        ("table/keys.rs", "use crate::{report::failure, table::Attr};", 1),
        ("engine/mod.rs", "fn a(_: super::provider::Ferrox) {}", 1),
        ("resources/guest/planning/step.rs", "use super::super::{lookup::live::Live, vm};", 2),
        ("resources/files/content/web.rs", "fn a() { crate::resources::files::resources(); }", 1),
        ("resources/guest/vm/mod.rs", "use crate::resources::{access, files::Snippets};", 1),
    ] {
        assert_eq!(upward_imports(&SourceFile::parse(path, code)).len(), count, "{code}");
    }
}

/// The files among `paths` in which the tokens occur in a row.
fn files_with(words: &[&str], among: impl Fn(&str) -> bool) -> Vec<String> {
    let has_them = |tokens: &Vec<TokenTree>| {
        tokens.windows(words.len()).any(|run| run.iter().zip(words).all(|(token, word)| is(token, word)))
    };
    let files = source::all().into_iter().filter(|file| among(&file.path) && file.sequences().iter().any(has_them));
    files.map(|file| file.path).collect()
}

#[test]
fn tables_and_planners_do_no_io() {
    for word in ["async", "Client", "Context", "client"] {
        assert_eq!(
            files_with(&[word], |path| path.starts_with("table/") || path.contains("/planning/")),
            [""; 0],
            "{word}"
        );
    }
}

#[test]
fn only_the_object_engine_builds_a_path() {
    for words in [&["path", "!", "("][..], &["ApiPath"]] {
        let found = files_with(words, |path| !path.starts_with("engine/"));
        assert_eq!(found, [""; 0], "give `pve` a named call, or use `Target::path_to`");
    }
}
