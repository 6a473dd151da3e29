//! Private data on its way from a plan to its apply.
//!
//! The CLI hands an apply only the planned private data, even when it deletes the old half of a
//! replacement, and saves whatever a failed update returns. So a plan packs the prior data in with
//! the planned. The package never reaches the state.

const MAGIC: &[u8] = b"\0tfplug-plan\0";

pub fn pack(prior: &[u8], planned: &[u8]) -> Vec<u8> {
    [MAGIC, &(prior.len() as u64).to_be_bytes(), prior, planned].concat()
}

/// The data that belongs to the prior state.
pub fn prior(bytes: &[u8]) -> &[u8] {
    unpack(bytes).map_or(bytes, |(prior, _)| prior)
}

/// The data that belongs to the planned state.
pub fn planned(bytes: &[u8]) -> &[u8] {
    unpack(bytes).map_or(bytes, |(_, planned)| planned)
}

/// What was planned for the new object, if a delete with this data is the first half of a replacement.
pub fn successor(bytes: &[u8]) -> Option<&[u8]> {
    unpack(bytes).map(|(_, planned)| planned)
}

fn unpack(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, both) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
    both.split_at_checked(u64::from_be_bytes(*length).try_into().ok()?)
}
