//! The logged requests, each with what Proxmox's schema says of its call.

use std::collections::BTreeMap;
use std::fs;
use std::sync::LazyLock;

use pve_sim::Release;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{folder, reference};

#[derive(Deserialize)]
pub struct Exchange {
    #[serde(skip)]
    version: &'static str,
    method: String,
    path: String,
    route: Option<String>,
    pub params: Map<String, Value>,
    pub status: Option<u16>,
    pub reply: Value,
}

/// By version and by the shape of a path: the path as the schema writes it, and its methods.
type Schemas = BTreeMap<(&'static str, String), (String, Value)>;

const VERSIONS: [&str; 3] = ["8.4", "9.1", "9.2"];

static SCHEMAS: LazyLock<Schemas> = LazyLock::new(|| {
    let paths = |version| {
        let paths: Map<_, _> = serde_json::from_str(&reference(&format!("pve-api/pve-{version}.json"))).unwrap();
        paths.into_iter().map(move |(path, methods)| ((version, shape(&path)), (path, methods)))
    };
    VERSIONS.into_iter().flat_map(paths).collect()
});

pub static EXCHANGES: LazyLock<Vec<Exchange>> = LazyLock::new(|| {
    let mut exchanges = Vec::new();
    for file in fs::read_dir(folder("FERROX_REQUEST_LOG")).unwrap().map(Result::unwrap) {
        let name = file.file_name().to_string_lossy().into_owned();
        let release: Release =
            name.split('-').next().unwrap_or_default().parse().expect("a log's name starts with its release");
        let version = VERSIONS.into_iter().find(|version| *version == release.to_string()).unwrap();
        let text = fs::read_to_string(file.path()).unwrap();
        exchanges.extend(text.lines().map(|line| Exchange { version, ..serde_json::from_str(line).unwrap() }));
    }
    assert!(!exchanges.is_empty(), "no request was logged; run the end-to-end tests with FERROX_REQUEST_LOG first");
    exchanges
});

fn shape(route: &str) -> String {
    let segments = route.split('/').map(|segment| if segment.starts_with('{') { "{}" } else { segment });
    segments.collect::<Vec<_>>().join("/")
}

impl Exchange {
    /// The path as the schema writes it, and the schema of this call.
    pub fn call(&self) -> Option<(&'static str, &'static Value)> {
        let (path, methods) = SCHEMAS.get(&(self.version, shape(self.route.as_ref()?)))?;
        Some((path, methods.get(&self.method)?))
    }

    /// The schema of a row of the list that this call's path is a member of.
    pub fn row_of_its_list(&self) -> Option<&'static Value> {
        let (list, _) = self.route.as_ref()?.rsplit_once('/')?;
        Some(&SCHEMAS.get(&(self.version, shape(list)))?.1["GET"]["returns"]["items"])
    }

    pub fn name(&self) -> String {
        format!("{} {} {}", self.version, self.method, self.route.as_ref().unwrap_or(&self.path))
    }
}

/// A member of `properties`, where `net0` may be listed as `net[n]`.
pub fn property<'a>(properties: &'a Value, name: &str) -> Option<&'a Value> {
    let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    properties.get(name).or_else(|| properties.get(format!("{stem}[n]")).filter(|_| stem != name))
}
