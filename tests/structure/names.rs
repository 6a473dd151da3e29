//! Every name that a resource's code spells is one that its tables declare.
//!
//! Reading an attribute that does not exist gives null, so a slip of the pen would go unnoticed. Here each string that
//! looks like a name must be an attribute, a dotted path or a Proxmox key of the area's tables. The few that are
//! something else are listed in `other_words.txt`.

use std::collections::BTreeSet;

use ferrox::resources::{AREAS, access};
use ferrox::table::{Attr, Slots};
use proc_macro2::{Delimiter, TokenTree};
use regex_lite::Regex;

use crate::source::{self, SourceFile, inside, is};

fn declare(attrs: &[Attr], parent: &str, names: &mut BTreeSet<String>) {
    for attr in attrs {
        let path = format!("{parent}{}", attr.name);
        let place = attr.place("");
        let keys = place.iter().flat_map(|place| [Some(place.key.as_str()), place.sub_key]);
        names.extend(
            keys.chain([Some(attr.name), Some(&path), attr.default, attr.implied, attr.parameter])
                .flatten()
                .map(str::to_owned),
        );
        let Some(group) = attr.group() else { continue };
        if let Slots::Device(key) | Slots::Numbered(key) | Slots::Keyed(key) | Slots::Named(key) | Slots::Listed(key) =
            group.slots
        {
            names.insert(key.to_owned());
        }
        declare(group.attrs, &format!("{path}."), names);
    }
}

fn declared_by(area: &str) -> BTreeSet<String> {
    let area = AREAS.iter().find(|other| other.name == area).unwrap();
    let specs = (area.resources)()
        .into_iter()
        .map(|(spec, _)| spec)
        .chain((area.data_sources)().into_iter().map(|(spec, _)| spec));
    let mut names = BTreeSet::new();
    for spec in specs.chain((area.name == "access").then_some(&access::ephemeral_token::SPEC)) {
        names.extend(spec.names.iter().map(|name| (*name).to_owned()));
        declare(spec.attrs, "", &mut names);
    }
    names
}

/// What these take is no name of an attribute: the values of an enum, JSON, or text that is searched for.
const TAKE_OTHER_TEXT: [&str; 12] = [
    "OneOf",
    "Pattern",
    "json",
    "both_names",
    "by_guest",
    "with",
    "with_opt",
    "starts_with",
    "ends_with",
    "strip_prefix",
    "member",
    "settings",
];

fn collect_strings(tokens: &[TokenTree], strings: &mut Vec<String>) {
    for (index, token) in tokens.iter().enumerate() {
        let before = tokens[..index].iter().rev().find(|token| !is(token, "!"));
        match token {
            TokenTree::Literal(text) => {
                strings.extend(text.to_string().strip_prefix('"').map(|text| text.trim_end_matches('"').to_owned()))
            }
            TokenTree::Group(group) => {
                // `reply["key"]`, and `#[serde(…)]`.
                let is_an_index = |token: &TokenTree| {
                    matches!(token, TokenTree::Ident(_) | TokenTree::Group(_))
                        && !is(token, "in")
                        && group.stream().into_iter().count() == 1
                };
                let is_skipped = |token: &TokenTree| {
                    TAKE_OTHER_TEXT.iter().any(|name| is(token, name))
                        || (group.delimiter() == Delimiter::Bracket && (is(token, "#") || is_an_index(token)))
                };
                if !before.is_some_and(is_skipped) {
                    collect_strings(&inside(token).unwrap(), strings);
                }
            }
            _ => {}
        }
    }
}

fn undeclared_names(file: &SourceFile, declared: &BTreeSet<String>) -> Vec<String> {
    let (mut strings, name) = (Vec::new(), Regex::new(r"^[a-z][a-z0-9_]+(\.[a-z0-9_]+)*$").unwrap());
    collect_strings(&file.tokens, &mut strings);
    strings.retain(|text| name.is_match(text) && !declared.contains(&text.replace(".0.", ".")));
    strings
}

fn is_test_code(file: &SourceFile) -> bool {
    file.module().iter().any(|name| ["golden", "toy"].contains(name))
}

#[test]
fn every_name_is_declared_or_listed() {
    let (files, mut found) = (source::all(), String::new());
    for area in AREAS {
        let declared = declared_by(area.name);
        let own =
            files.iter().filter(|file| file.module().starts_with(&["resources", area.name]) && !is_test_code(file));
        let words = BTreeSet::from_iter(own.flat_map(|file| undeclared_names(file, &declared)));
        found.extend(words.iter().map(|word| format!("{} {word}\n", area.name)));
    }
    expectorate::assert_contents(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/structure/other_words.txt"), &found);
}

#[test]
fn a_misspelt_name_is_found_wherever_it_stands() {
    let code = r#"fn a() {
        vm.get("disk").get("file_fromat"); reader.seconds("timeout_clon"); vm.at("cpu.cores"); vm.at("cpu.size");
        for name in ["efi_disk", "initialisation"] {}
    }"#;
    let found = undeclared_names(&SourceFile::parse("a.rs", code), &declared_by("guest"));
    assert_eq!(found, ["file_fromat", "timeout_clon", "cpu.size", "initialisation"]);
}
