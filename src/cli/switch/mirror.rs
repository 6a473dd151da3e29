//! A mirror as `make dist` lays it out, in a folder or on a web server. It has Ferrox under bpg's address.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use url::Url;

use super::ADDRESSES;
use crate::cli::{hcl, package};

/// The CLI configuration with which a checkout takes Ferrox from the mirror.
pub const SETTINGS_FILE: &str = "ferrox.tfrc";

pub struct Mirror {
    /// As the user wrote it.
    pub location: String,
    root: Url,
}

#[derive(Deserialize)]
struct Index {
    versions: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
struct Release {
    archives: BTreeMap<String, Archive>,
}

#[derive(Deserialize)]
struct Archive {
    url: String,
    hashes: Vec<String>,
}

impl Mirror {
    pub fn at(location: &str) -> Result<Self> {
        if !location.contains("://") {
            let root = Url::from_directory_path(std::path::absolute(location)?);
            let root = root.map_err(|()| anyhow!("--mirror must be a folder or an https URL."))?;
            return Ok(Self { location: location.to_owned(), root });
        }
        let location = format!("{}/", location.trim_end_matches('/'));
        let root = Url::parse(&location).context("--mirror is not a URL")?;
        ensure!(
            root.scheme() == "https",
            "The CLIs take a mirror only over https. Give --mirror such a URL, or a folder."
        );
        ensure!(
            root.username().is_empty() && root.password().is_none() && root.query().is_none(),
            "The URL of --mirror goes into files that you commit, so it must have no login and no query."
        );
        Ok(Self { location, root })
    }

    fn url_of(&self, relative: &str) -> Result<Url> {
        Ok(self.root.join(&format!("{}/", ADDRESSES[0]))?.join(relative)?)
    }

    fn fetch(&self, relative: &str) -> Result<Vec<u8>> {
        let url = self.url_of(relative)?;
        let download = async {
            let client = reqwest::Client::builder().timeout(Duration::from_secs(600)).build()?;
            anyhow::Ok(client.get(url.clone()).send().await?.error_for_status()?.bytes().await?.into())
        };
        let bytes = match url.to_file_path().ok().filter(|_| self.root.scheme() == "file") {
            Some(path) => std::fs::read(path).map_err(Into::into),
            None => tokio::runtime::Runtime::new()?.block_on(download),
        };
        bytes.with_context(|| format!("Could not read {url}. --mirror takes the folder `mirror` of `make dist`"))
    }

    fn document<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let parsed = serde_json::from_slice(&self.fetch(&format!("{name}.json"))?);
        parsed.with_context(|| format!("Could not parse the mirror's {name}.json"))
    }

    pub fn versions(&self) -> Result<BTreeSet<String>> {
        Ok(self.document::<Index>("index")?.versions.into_keys().collect())
    }

    /// This machine's package.
    pub fn zip(&self, version: &str) -> Result<Vec<u8>> {
        let (release, platform) = (self.document::<Release>(version)?, package::platform());
        self.fetch(
            &release.archives.get(&platform).with_context(|| format!("The mirror has no build for {platform}."))?.url,
        )
    }

    /// Those of every platform.
    pub fn hashes(&self, version: &str) -> Result<BTreeSet<String>> {
        let hashes = BTreeSet::from_iter(
            self.document::<Release>(version)?.archives.into_values().flat_map(|archive| archive.hashes),
        );
        let is_plain =
            |hash: &String| hash.chars().all(|letter| letter.is_ascii_alphanumeric() || ":+/=".contains(letter));
        ensure!(hashes.iter().all(is_plain), "The mirror's {version}.json has a hash that is none.");
        Ok(hashes)
    }

    /// Terragrunt runs the CLI in another folder, from which a relative path would lead nowhere.
    pub fn settings(&self, needs_absolute_path: bool) -> Result<String> {
        let addresses = format!("[{}]", ADDRESSES.map(hcl::quoted).join(", "));
        let path = Path::new(&self.location);
        let path = if needs_absolute_path { std::path::absolute(path)? } else { path.to_owned() };
        let (method, place) = match self.root.scheme() {
            "file" => ("filesystem_mirror", ("path", hcl::quoted(&path.to_string_lossy()))),
            _ => ("network_mirror", ("url", hcl::quoted(&self.location))),
        };
        let methods = vec![
            hcl::wrap(method, &[place, ("include", addresses.clone())], Vec::new()),
            hcl::wrap("direct", &[("exclude", addresses)], Vec::new()),
        ];
        let header = "# With TF_CLI_CONFIG_FILE set to this file, `init` installs Ferrox where the project asks for bpg/proxmox.";
        Ok(format!("{header}\n{}", hcl::wrap("provider_installation", &[], methods)))
    }
}
