//! What a change to a guest needs of the cluster.

use pve::VolumeId;
use pve::guest::GuestKind;

use crate::resources::guest::planning::key::{Key, RAW_LINES};
use crate::resources::guest::planning::kinds::storage_in;
use crate::resources::guest::planning::step::Goal;
use crate::resources::guest::planning::step::refusals;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    /// One that takes the guest's disks.
    Storage(String),
    /// What the guest or one of its disks is made from.
    Image(VolumeId),
    File(VolumeId),
    /// A disk to attach.
    Volume(VolumeId),
    /// With the VLAN tag.
    Bridge(String, Option<String>),
    Pool(String),
    /// Its family and its name.
    Mapping(&'static str, String),
    /// Any of these on the guest, or on the pool that it is made in.
    OnGuest(&'static [&'static str]),
    /// A privilege on another path.
    Privilege(String, &'static str),
}

/// A need, with the key and sub-key of the view that cause it.
pub type Cause = (Need, String, Option<&'static str>);

/// By the stem of a VM's key, the privileges of which a change needs one. All others need `VM.Config.Options`.
#[rustfmt::skip]
const OF_A_VM: [(&str, &[&str]); 6] = [
    ("cores cpu cpulimit cpuunits numa sockets vcpus", &["VM.Config.CPU"]),
    ("memory balloon shares", &["VM.Config.Memory"]),
    ("acpi audio hostpci hotplug machine rng scsihw serial smbios tablet usb vga watchdog", &["VM.Config.HWType"]),
    ("boot virtiofs", &["VM.Config.Disk"]),
    ("net", &["VM.Config.Network"]),
    ("cicustom cipassword citype ciupgrade ciuser ipconfig nameserver searchdomain sshkeys", &["VM.Config.Cloudinit", "VM.Config.Network"]),
];
const OF_A_CONTAINER: [(&str, &[&str]); 3] = [
    ("cores cpulimit cpuunits", &["VM.Config.CPU"]),
    ("memory swap", &["VM.Config.Memory"]),
    ("hostname ipconfig nameserver net searchdomain", &["VM.Config.Network"]),
];

pub fn of(kind: GuestKind, goal: &Goal<'_>) -> Vec<Cause> {
    let is_migrating = goal.new_node().is_some() && goal.live.get(Key::Node).is_some();
    let mut causes = Vec::new();
    for key in Key::all_in(&goal.wanted).filter(|key| is_migrating || goal.changes(*key)) {
        let is_new = |field: &str| is_migrating || goal.live.sub(key, field) != goal.wanted.sub(key, field);
        let mut add = |need: Option<Need>, sub_key| causes.extend(need.map(|need| (need, key.to_string(), sub_key)));
        let wanted = |field| goal.wanted.sub(key, field).filter(|_| is_new(field));
        let file = |text: Option<String>| VolumeId::parse(&text?).ok().map(Need::File);
        add(mapping(goal, key).map(|(family, name)| Need::Mapping(family, name)), None);
        match key {
            Key::Cdrom(_) => add(file(wanted("file")), Some("file")),
            Key::Card(_) => {
                add(wanted("bridge").map(|bridge| Need::Bridge(bridge, goal.wanted.sub(key, "tag"))), Some("bridge"))
            }
            Key::Pool if goal.changes(key) => add(goal.wanted.get(key).map(|pool| Need::Pool(pool.to_owned())), None),
            Key::Setting("hookscript") => add(file(goal.wanted.get(key).map(str::to_owned)), None),
            Key::Setting("cicustom") => {
                ["user", "vendor", "network", "meta"].into_iter().for_each(|part| add(file(wanted(part)), Some(part)))
            }
            _ if key.is_drive() || key.is_mount() => {
                let storage = storage_in(&goal.wanted, key)
                    .filter(|storage| is_migrating || storage_in(goal.live, key).as_ref() != Some(storage));
                add(storage.map(Need::Storage), Some(if key.is_mount() { "source" } else { "storage" }));
                let image = key.slot().and_then(|slot| goal.images.get(&slot)).filter(|_| goal.live.get(key).is_none());
                add(image.and_then(|image| VolumeId::parse(&image.volume).ok()).map(Need::Image), None);
            }
            _ => {}
        }
    }
    for (key, volume) in refusals::volumes_to_attach(goal) {
        // Its own come along.
        if !is_migrating || volume.owner_vmid() != goal.vmid {
            causes.push((
                Need::Volume(volume),
                key.to_string(),
                Some(if key.is_mount() { "source" } else { "volume" }),
            ));
        }
    }
    for (key, text) in goal.changed_keys() {
        causes.extend(privileges(kind, goal, key, text).into_iter().map(|need| (need, key.to_string(), None)));
    }
    causes
}

fn privileges(kind: GuestKind, goal: &Goal<'_>, key: Key<'_>, text: Option<&str>) -> Vec<Need> {
    let (name, is_a_vm) = (key.name(), kind == GuestKind::Vm);
    let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let classes = if is_a_vm { &OF_A_VM[..] } else { &OF_A_CONTAINER };
    let on_guest: &[&str] = match key {
        Key::Vmid | Key::Pool | Key::IdMaps | Key::Setting(RAW_LINES) => return Vec::new(),
        Key::Started if text != Some("1") && goal.live.get(key).is_none() => return Vec::new(),
        Key::Node if goal.live.get(key).is_none() => return Vec::new(),
        Key::Node => &["VM.Migrate"],
        Key::Started => &["VM.PowerMgmt"],
        Key::Setting("template") => &["VM.Allocate"],
        Key::Cdrom(_) | Key::CloudInit => &["VM.Config.CDROM"],
        _ if key.holds_data() => &["VM.Config.Disk"],
        _ => classes
            .iter()
            .find(|(stems, _)| stems.split(' ').any(|other| other == stem))
            .map_or(&["VM.Config.Options"], |(_, needed)| needed),
    };

    let elsewhere = match key {
        Key::Setting("startup") if is_a_vm => Some(Need::Privilege("/".to_owned(), "Sys.Modify")),
        Key::Cdrom(_) if goal.wanted.sub(key, "file").as_deref() == Some("cdrom") => {
            Some(Need::Privilege("/".to_owned(), "Sys.Console"))
        }
        _ => {
            mapping(goal, key).map(|(family, name)| Need::Privilege(format!("/mapping/{family}/{name}"), "Mapping.Use"))
        }
    };
    [Need::OnGuest(on_guest)].into_iter().chain(elsewhere).collect()
}

/// The family and the name of the mapping that the key is to use.
fn mapping(goal: &Goal<'_>, key: Key<'_>) -> Option<(&'static str, String)> {
    match key {
        Key::HostPci(_) => Some(("pci", goal.wanted.sub(key, "mapping")?)),
        Key::Usb(_) => Some(("usb", goal.wanted.sub(key, "mapping")?)),
        Key::Setting(name) if name.starts_with("virtiofs") => Some(("dir", goal.wanted.main(key, "dirid")?)),
        _ => None,
    }
}
