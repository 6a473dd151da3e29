//! A node's APT sources.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::api::{Call, Perm, Router};
use crate::schema::{BOOL, INT, TEXT, opt, req};
use crate::section::{check_digest, digest};
use crate::{Result, State, Version, fail};

const PATH: &str = "/nodes/{node}/apt/repositories";
const CHANNELS: [(&str, &str); 3] =
    [("enterprise", "Enterprise"), ("no-subscription", "No-Subscription"), ("test", "Test")];

#[derive(Debug, Clone)]
struct Repository {
    uri: String,
    suite: String,
    components: Vec<String>,
    enabled: bool,
}

impl Repository {
    fn is(&self, other: &Self) -> bool {
        self.uri == other.uri && self.components == other.components
    }
}

/// A repository that Proxmox knows by a handle.
struct StandardRepository {
    handle: String,
    name: String,
    path: String,
    repository: Repository,
}

fn suite(version: Version) -> &'static str {
    if version == Version::V8 { "bookworm" } else { "trixie" }
}

fn file_type(version: Version) -> &'static str {
    if version == Version::V8 { "list" } else { "sources" }
}

fn standard(version: Version, ceph: Option<&str>, (channel, title): (&str, &str)) -> StandardRepository {
    let host = if channel == "enterprise" { "https://enterprise.proxmox.com" } else { "http://download.proxmox.com" };
    let file = |name: &str| format!("/etc/apt/sources.list.d/{name}.{}", file_type(version));
    let path = match (ceph, channel, version) {
        (Some(_), ..) => file("ceph"),
        (None, "enterprise", _) => file("pve-enterprise"),
        (None, _, Version::V8) => "/etc/apt/sources.list".to_owned(),
        (None, _, Version::V9) => file("proxmox"),
    };
    let (handle, name, directory, component) = match ceph {
        Some(release) => {
            let directory = format!("ceph-{}", release.to_lowercase());
            (format!("{directory}-{channel}"), format!("Ceph {release} {title}"), directory, channel.to_owned())
        }
        None => {
            let dash = if (channel, version) == ("test", Version::V8) { "" } else { "-" };
            (channel.to_owned(), title.to_owned(), "pve".to_owned(), format!("pve{dash}{channel}"))
        }
    };
    let (uri, suite) = (format!("{host}/debian/{directory}"), suite(version).to_owned());
    StandardRepository {
        handle,
        name,
        path,
        repository: Repository { uri, suite, components: vec![component], enabled: true },
    }
}

fn standards(version: Version) -> Vec<StandardRepository> {
    let products: &[_] = match version {
        Version::V8 => &[None, Some("Quincy"), Some("Reef"), Some("Squid")],
        Version::V9 => &[None, Some("Squid")],
    };
    products.iter().flat_map(|ceph| CHANNELS.map(|channel| standard(version, *ceph, channel))).collect()
}

/// The repositories in each file.
#[derive(Debug)]
pub struct Sources(BTreeMap<String, Vec<Repository>>);

impl Sources {
    /// What the installer leaves.
    pub fn new(version: Version) -> Self {
        let debian = |(uri, ending): (&str, &str)| Repository {
            uri: uri.to_owned(),
            suite: format!("{}{ending}", suite(version)),
            components: vec!["main".to_owned(), "contrib".to_owned()],
            enabled: true,
        };
        let (path, ceph) = match version {
            Version::V8 => ("/etc/apt/sources.list", "Quincy"),
            Version::V9 => ("/etc/apt/sources.list.d/debian.sources", "Squid"),
        };
        let mirrors = [("http://deb.debian.org/debian", ""), ("http://security.debian.org", "-security")];
        let mut files = BTreeMap::from([(path.to_owned(), mirrors.map(debian).to_vec())]);
        let enterprise = [None, Some(ceph)].map(|ceph| standard(version, ceph, CHANNELS[0]));
        files.extend(enterprise.map(|standard| (standard.path, vec![standard.repository])));
        Self(files)
    }
}

pub fn routes(router: &mut Router) {
    let (modify, digest) = (Perm::All("/nodes/{node}", &["Sys.Modify"]), opt("digest", TEXT).max_length(80));
    router.get(PATH, Perm::All("/nodes/{node}", &["Sys.Audit"])).run(list);
    router.put(PATH, modify).params(&[req("handle", TEXT), digest]).run(add);
    router.post(PATH, modify).params(&[req("path", TEXT), req("index", INT), opt("enabled", BOOL), digest]).run(change);
    router.control("DELETE", "/_sim/nodes/{node}/apt/{file*}", |state, request| {
        let sources = &mut state.nodes.get_mut(request.params.text("node"))?.host.sources;
        Ok(sources.0.remove(&format!("/etc/apt/{}", request.params.text("file"))).is_some().into())
    });
}

fn list(state: &mut State, call: &Call) -> Result<Value> {
    let (sources, kind) = (&state.nodes.get(&call.node)?.host.sources, file_type(state.version));
    let entry = |repository: &Repository| {
        json!({
            "Types": ["deb"], "URIs": [repository.uri], "Suites": [repository.suite],
            "Components": repository.components, "FileType": kind, "Enabled": u8::from(repository.enabled),
        })
    };
    let file = |(path, repositories): (&String, &Vec<Repository>)| json!({"path": path, "file-type": kind, "repositories": repositories.iter().map(entry).collect::<Value>()});
    let describe = |StandardRepository { handle, name, repository, .. }| {
        let mut row = json!({"handle": handle, "name": name, "description": format!("The {name} repository.")});
        let configured = sources.0.values().flatten().filter(|other| other.is(&repository));
        if let Some(status) = configured.map(|found| u8::from(found.enabled)).max() {
            row["status"] = status.into();
        }
        row
    };
    Ok(json!({
        "files": sources.0.iter().map(file).collect::<Value>(), "errors": [], "infos": [], "digest": digest(sources),
        "standard-repos": standards(state.version).into_iter().map(describe).collect::<Value>(),
    }))
}

fn sources<'a>(state: &'a mut State, call: &Call) -> Result<&'a mut Sources> {
    let sources = &mut state.nodes.get_mut(&call.node)?.host.sources;
    check_digest(call, &digest(sources))?;
    Ok(sources)
}

fn add(state: &mut State, call: &Call) -> Result<()> {
    let handle = call.params.text("handle");
    let Some(standard) = standards(state.version).into_iter().find(|standard| standard.handle == handle) else {
        fail!("error: unknown variant `{handle}`")
    };
    let files = &mut sources(state, call)?.0;
    match files.values_mut().flatten().find(|repository| repository.is(&standard.repository)) {
        Some(repository) => repository.enabled = true,
        None => files.entry(standard.path).or_default().push(standard.repository),
    }
    Ok(())
}

fn change(state: &mut State, call: &Call) -> Result<()> {
    let (path, index) = (call.params.text("path"), call.params.text("index"));
    let Some(file) = sources(state, call)?.0.get_mut(path) else { fail!("invalid path - {path}") };
    let Some(repository) = index.parse().ok().and_then(|index: usize| file.get_mut(index)) else {
        fail!("invalid index - {index}")
    };
    repository.enabled = call.params.bool("enabled").unwrap_or(repository.enabled);
    Ok(())
}
