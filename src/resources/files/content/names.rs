//! The names that Proxmox accepts for each type of content, and what it makes of them.

use pve::VolumeId;
use pve::storage::stored_name;
use tfplug::{Diagnostic, Value};

use crate::table::Kind;
use crate::table::kind::require;

/// The content types that the API takes. The others travel over SSH.
pub const BY_API: &[&str] = &["iso", "vztmpl", "import"];

const MAX_NAME_BYTES: usize = 255;

/// The endings that make a file show up as each type of content. A snippet may have any.
const ENDINGS: &[(&str, &[&str])] = &[
    ("iso", &[".iso", ".img"]),
    ("vztmpl", &[".tar.gz", ".tar.xz", ".tar.zst", ".tar.bz2", ".tar"]),
    ("import", &[".qcow2", ".raw", ".vmdk", ".ova"]),
    (
        "backup",
        &[
            ".vma", ".vma.gz", ".vma.lzo", ".vma.zst", ".vma.bz2", ".tar", ".tar.gz", ".tar.lzo", ".tar.zst",
            ".tar.bz2", ".tgz",
        ],
    ),
    ("snippets", &[""]),
];

/// `None` is a part that is not known yet.
#[derive(Clone, Default)]
pub struct Name {
    pub content_type: Option<String>,
    pub file_name: Option<String>,
}

impl Name {
    /// The id that the file gets, if all is known. A name that Proxmox would refuse or never list is an error.
    pub fn volume(&self, datastore: &Value) -> Result<Option<VolumeId>, Diagnostic> {
        let (Some(content_type), Some(name)) = (&self.content_type, &self.file_name) else { return Ok(None) };
        let invalid =
            |problem: String| Diagnostic::error(format!("Proxmox cannot store a file named {name:?}"), problem);
        FileName.check(&name.as_str().into()).map_err(|rule| invalid(format!("Set file_name to {rule}.")))?;
        if !has_ending(content_type, name) {
            return Err(invalid(wrong_ending(content_type, name)));
        }
        let Some(datastore) = datastore.as_str() else { return Ok(None) };
        let name = if BY_API.contains(&content_type.as_str()) { stored_name(name) } else { name.clone() };
        match VolumeId::parse(&format!("{datastore}:{content_type}/{name}")) {
            Ok(volume) if volume.storage() == datastore => Ok(Some(volume)),
            _ => {
                let problem = format!("It must be the name of a storage, such as `local`, but is {datastore:?}.");
                Err(Diagnostic::error("Invalid value for datastore_id", problem).at("datastore_id"))
            }
        }
    }
}

fn endings(content_type: &str) -> &'static [&'static str] {
    ENDINGS.iter().find(|(other, _)| *other == content_type).map_or(&[], |(_, endings)| endings)
}

pub fn has_ending(content_type: &str, name: &str) -> bool {
    let name = if matches!(content_type, "iso" | "vztmpl") { name.to_lowercase() } else { name.to_owned() };
    endings(content_type).iter().any(|ending| name.ends_with(ending))
}

fn wrong_ending(content_type: &str, name: &str) -> String {
    let cure = match name.rsplit_once('.') {
        Some((_, algorithm @ ("xz" | "gz" | "zst" | "bz2"))) => {
            format!("To have the file unpacked, set decompression_algorithm = \"{algorithm}\".")
        }
        Some((_, "img")) if content_type == "import" => {
            "Set file_name to one that ends in the image's format. Most cloud images are .qcow2.".to_owned()
        }
        _ => "Set file_name, or choose another content_type.".to_owned(),
    };
    format!("The name of `{content_type}` content must end in one of {}. {cure}", endings(content_type).join(", "))
}

/// The content type that goes by a name.
pub fn content_type_of(name: &str) -> Option<&'static str> {
    let is_yaml = [".yaml", ".yml"].iter().any(|ending| name.to_lowercase().ends_with(ending));
    BY_API.iter().copied().find(|content_type| has_ending(content_type, name)).or(is_yaml.then_some("snippets"))
}

/// The name of what is in an archive: `disk.raw` for `disk.raw.xz`.
pub fn unpacked(name: &str) -> &str {
    [".xz", ".gz", ".zst", ".bz2", ".lzo"].iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name)
}

/// The last part of a URL's path, as it is written.
pub fn last_segment(url: &str) -> &str {
    let address = url.split(['?', '#']).next().unwrap_or_default();
    let path = address.split_once("://").and_then(|(_, rest)| rest.split_once('/')).map_or("", |(_, path)| path);
    path.rsplit('/').next().unwrap_or_default()
}

/// The name of one file, which a listing shows.
pub struct FileName;

impl Kind for FileName {
    fn check(&self, value: &Value) -> Result<(), String> {
        let name = value.as_str().unwrap_or_default();
        let is_plain = !name.starts_with('.') && !name.contains(|c: char| c.is_control() || c == '/' || c == '\\');
        require(is_plain && (1..=MAX_NAME_BYTES).contains(&name.len()), || self.limits().unwrap_or_default())
    }

    fn limits(&self) -> Option<String> {
        Some(format!("a name of at most {MAX_NAME_BYTES} bytes, with no slash, control character or leading dot"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(content_type: &str, name: &str) -> Result<String, String> {
        let name = Name { content_type: Some(content_type.into()), file_name: Some(name.into()) };
        name.volume(&"local".into()).map(|volume| volume.unwrap().to_string()).map_err(|error| error.detail)
    }

    #[test]
    fn only_the_api_changes_names() {
        assert_eq!(id("iso", "my café.ISO").unwrap(), "local:iso/my_caf_.ISO");
        assert_eq!(id("snippets", "my café").unwrap(), "local:snippets/my café");
    }

    #[test]
    fn a_bad_name_gets_its_cure() {
        assert!(id("import", "noble.img").unwrap_err().contains(".qcow2."));
        assert!(id("import", "talos.raw.xz").unwrap_err().contains("decompression_algorithm = \"xz\""));
        for name in ["../x", "a/b", ".hidden", "a\nb", ""] {
            assert!(id("snippets", name).unwrap_err().contains("no slash"), "{name}");
        }
    }

    #[test]
    fn a_url_names_its_file() {
        assert_eq!(last_segment("https://example.com/a/b.iso?next=/c#d"), "b.iso");
        assert_eq!(last_segment("https://example.iso"), "");
    }
}
