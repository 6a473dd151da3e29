//! Generates the reference pages from the tables, the examples and the sections in `templates`, in the registry's layout.
//!
//! The test fails on a page that is stale. `make docs` runs it with `FERROX_WRITE_DOCS=1`, which rewrites them.

mod members;
mod pages;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use ferrox::provider::{self, Spec};
use pages::Section;

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn read(path: &str) -> Option<String> {
    fs::read_to_string(in_repository(path)).ok().map(|text| text.replace("\r\n", "\n"))
}

fn sections() -> [(Section, Vec<&'static Spec>); 6] {
    [
        (pages::RESOURCES, provider::resources().iter().map(|(spec, _)| *spec).collect()),
        (pages::DATA_SOURCES, provider::data_sources().iter().map(|(spec, _)| *spec).collect()),
        (pages::EPHEMERAL_RESOURCES, vec![&ferrox::access::ephemeral_token::SPEC]),
        (pages::LIST_RESOURCES, ferrox::resources::guest::LIST_SPECS.to_vec()),
        (pages::ACTIONS, ferrox::resources::guest::actions().iter().map(|(spec, _)| *spec).collect()),
        (pages::FUNCTIONS, vec![&provider::SIZE_IN_GIB]),
    ]
}

fn listed(folder: &str) -> Vec<String> {
    let entries = fs::read_dir(in_repository(folder)).into_iter().flatten();
    entries.map(|entry| format!("{folder}/{}", entry.unwrap().file_name().display())).collect()
}

/// By path.
fn generate() -> BTreeMap<String, String> {
    let mut generated = BTreeMap::from([("docs/index.md".to_owned(), pages::index(&sections()))]);
    for (section, specs) in sections() {
        generated.extend(specs.iter().map(|spec| (format!("docs/{}", section.page_path(spec)), section.page(spec))));
    }
    generated
}

#[test]
fn the_reference_is_up_to_date() {
    let generated = generate();
    let existing = sections().into_iter().flat_map(|(section, _)| listed(&format!("docs/{}", section.folder)));
    let mut stale: Vec<String> = existing.filter(|path| !generated.contains_key(path)).collect();
    stale.extend(
        generated.iter().filter(|(path, text)| read(path).as_ref() != Some(text)).map(|(path, _)| path.clone()),
    );
    if env::var_os("FERROX_WRITE_DOCS").is_none() {
        return assert!(stale.is_empty(), "run `make docs`; these pages are stale: {stale:#?}");
    }
    for path in stale {
        let file = in_repository(&path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        generated.get(&path).map_or_else(|| fs::remove_file(&file), |text| fs::write(&file, text)).unwrap();
    }
}

#[test]
fn every_type_has_an_example_of_itself() {
    let mut missing = Vec::new();
    for (section, specs) in sections() {
        let declares = |spec: &Spec, example: &str| {
            spec.names.iter().any(|name| example.contains(&format!("{} \"{name}\"", section.keyword)))
        };
        let lacks_one = |spec: &&&Spec| !read(&section.example_path(spec)).is_some_and(|text| declares(spec, &text));
        missing.extend(specs.iter().filter(lacks_one).map(|spec| section.example_path(spec)));
    }
    assert!(missing.is_empty(), "these examples are missing, or lack their own type: {missing:#?}");
}

#[test]
fn every_link_between_pages_leads_somewhere() {
    let pages = ["docs", "docs/guides", "docs/resources"].into_iter().flat_map(listed).chain(["README.md".to_owned()]);
    let (generated, mut broken) = (generate(), Vec::new());
    for page in pages.filter(|page| page.ends_with(".md")) {
        let text = generated.get(&page).cloned().or_else(|| read(&page)).unwrap_or_default();
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        let local = targets.filter(|target| !target.is_empty() && !target.contains("://"));
        let is_missing = |target: &&str| !in_repository(&page).parent().unwrap().join(target).exists();
        broken.extend(local.filter(is_missing).map(|target| format!("{page}: {target}")));
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

/// A registry publishes the reference and the guides, and no other file.
#[test]
fn every_guide_is_fit_for_a_registry() {
    for page in listed("docs/guides") {
        let text = read(&page).unwrap();
        let title = text.lines().find_map(|line| line.strip_prefix("# ")).unwrap();
        assert!(text.starts_with(&format!("---\npage_title: \"{title}\"\n---\n")), "{page} needs its page_title");
        let is_published = |target: &str| {
            target.starts_with("index.md") || sections().iter().any(|(section, _)| target.starts_with(section.folder))
        };
        assert!(text.split("](../").skip(1).all(is_published), "{page} links to a file that is not published");
    }
}
