//! The boot order.

use crate::guest::config::{Section, indexed, option};
use crate::guest::drive::Drive;
use crate::schema::split_list;

pub fn order(boot: Option<&str>) -> Vec<String> {
    split_list(boot.and_then(|boot| option(boot, "order")).unwrap_or_default()).map(str::to_owned).collect()
}

pub fn print(order: &[String]) -> String {
    if order.is_empty() { String::new() } else { format!("order={}", order.join(";")) }
}

/// The first disk, the first CD-ROM drive and the first NIC.
pub fn default_order(section: &Section) -> Vec<String> {
    let keys = |family: &'static str| {
        indexed(section, family).into_iter().map(move |(index, value)| (format!("{family}{index}"), value))
    };
    let drives = || ["ide", "scsi", "virtio", "sata"].into_iter().flat_map(keys);
    let disk = drives().find(|(_, value)| !Drive::parse(value).is_cdrom());
    let cdrom = drives().find(|(_, value)| Drive::parse(value).is_cdrom());
    [disk, cdrom, keys("net").next()].into_iter().flatten().map(|(key, _)| key).collect()
}
