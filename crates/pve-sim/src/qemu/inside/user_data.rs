//! The user data that cloud-init finds when a guest boots, on Proxmox's drive or on a NoCloud CD-ROM.

use yaml_rust2::{Yaml, YamlLoader};

use crate::State;
use crate::guest::Guest;
use crate::guest::drive::drives;

const SECTOR: usize = 2048;
const FIRST_DESCRIPTOR: usize = 16;
const JOLIET: &[u8] = b"\x02CD001";

/// What the simulated system takes from a `#cloud-config` document.
#[derive(Clone, Debug, Default)]
pub struct UserData {
    pub host_name: Option<String>,
    /// `user` is a plain name, as Proxmox writes it and cloud-init has deprecated.
    pub has_plain_user: bool,
}

impl UserData {
    pub fn found_by(state: &State, guest: &Guest) -> Self {
        let on_cdrom = || {
            drives(&guest.config.current).filter(|(_, drive)| drive.is_cdrom()).find_map(|(_, drive)| {
                read_nocloud(state.storage.find(&guest.id.node, &drive.volume)?.data.as_ref()?.bytes()?)
            })
        };
        let text = guest.cloud_init.as_ref().map(|image| image.user.clone()).or_else(on_cdrom).unwrap_or_default();
        let documents = YamlLoader::load_from_str(&text).unwrap_or_default();
        let config =
            documents.first().filter(|_| text.trim_start().starts_with("#cloud-config")).unwrap_or(&Yaml::Null);
        let name = config["hostname"].as_str().or(config["fqdn"].as_str());
        Self {
            host_name: name.and_then(|name| name.split('.').next()).map(str::to_owned),
            has_plain_user: config["user"].as_str().is_some(),
        }
    }
}

/// Reads `user-data` from an ISO 9660 image with Joliet names. The offsets are those of ECMA-119.
fn read_nocloud(image: &[u8]) -> Option<String> {
    let text = |bytes: &[u8]| bytes.iter().filter(|byte| **byte != 0).map(|byte| char::from(*byte)).collect::<String>();
    let extent = |record: &[u8]| {
        let number = |at: usize| Some(u32::from_le_bytes(record.get(at..at + 4)?.try_into().ok()?) as usize);
        image.get(number(2)? * SECTOR..)?.get(..number(10)?)
    };
    let descriptor = image.chunks_exact(SECTOR).skip(FIRST_DESCRIPTOR).find(|sector| sector.starts_with(JOLIET))?;
    if !text(&descriptor[40..72]).trim().eq_ignore_ascii_case("cidata") {
        return None;
    }
    let mut directory = extent(&descriptor[156..])?;
    loop {
        let record;
        (record, directory) = directory.split_at_checked(usize::from(*directory.first()?))?;
        if text(record.get(33..33 + usize::from(*record.get(32)?))?).trim_end_matches(";1") == "user-data" {
            return Some(String::from_utf8_lossy(extent(record)?).into_owned());
        }
    }
}
