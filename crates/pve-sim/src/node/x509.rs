//! What the API tells about a certificate.

use std::net::{Ipv4Addr, Ipv6Addr};

use aws_lc_rs::digest::{SHA256, digest};
use der::asn1::{AnyRef, GeneralizedTime, ObjectIdentifier, UtcTime};
use der::pem::{LineEnding, encode_string};
use der::{Decode, Reader, SliceReader, Tagged};
use serde_json::{Value, json};

const NAME_PARTS: [(&str, &str); 6] =
    [("2.5.4.3", "CN"), ("2.5.4.6", "C"), ("2.5.4.7", "L"), ("2.5.4.8", "ST"), ("2.5.4.10", "O"), ("2.5.4.11", "OU")];

/// The elements that `bytes` holds one after the other.
fn elements(bytes: &[u8]) -> Vec<AnyRef<'_>> {
    let Ok(mut reader) = SliceReader::new(bytes) else { return Vec::new() };
    std::iter::from_fn(|| if reader.is_finished() { None } else { AnyRef::decode(&mut reader).ok() }).collect()
}

/// The element reached by taking each position in turn.
fn descend<'a>(from: AnyRef<'a>, positions: &[usize]) -> Option<AnyRef<'a>> {
    positions.iter().try_fold(from, |parent, position| elements(parent.value()).get(*position).copied())
}

fn oid(element: AnyRef) -> Option<String> {
    ObjectIdentifier::from_bytes(element.value()).ok().map(|oid| oid.to_string())
}

/// A name on one line, such as `/O=Lab/CN=pve1`.
fn name(element: AnyRef) -> String {
    let part = |set| {
        let (id, value) = (oid(descend(set, &[0, 0])?)?, descend(set, &[0, 1])?);
        let label = NAME_PARTS.iter().find(|(known, _)| *known == id).map_or(id.as_str(), |(_, label)| label);
        Some(format!("/{label}={}", String::from_utf8_lossy(value.value())))
    };
    elements(element.value()).into_iter().filter_map(part).collect()
}

fn seconds(time: AnyRef) -> Option<u64> {
    let short = time.decode_as::<UtcTime>().map(|time| time.to_unix_duration());
    short
        .or_else(|_| time.decode_as::<GeneralizedTime>().map(|time| time.to_unix_duration()))
        .ok()
        .map(|span| span.as_secs())
}

/// The type of a public key, and its bits.
fn key(info: AnyRef) -> Option<(&'static str, usize)> {
    let bytes = descend(info, &[1])?.value().get(1..)?;
    Some(match oid(descend(info, &[0, 0])?)?.as_str() {
        "1.2.840.113549.1.1.1" => ("rsaEncryption", descend(*elements(bytes).first()?, &[0])?.value().len() / 2 * 16),
        "1.2.840.10045.2.1" => ("id-ecPublicKey", (bytes.len() / 2 * 8).min(521)),
        _ => ("ED25519", 256),
    })
}

fn alternative_names(extensions: AnyRef) -> Option<Vec<String>> {
    let is_names = |extension: &AnyRef| descend(*extension, &[0]).and_then(oid).is_some_and(|id| id == "2.5.29.17");
    let extension = elements(descend(extensions, &[0])?.value()).into_iter().find(is_names)?;
    let list = descend(*elements(extension.value()).last()?, &[0])?;
    let text = |name: AnyRef| match name.tag().number().value() {
        2 => Some(String::from_utf8_lossy(name.value()).into_owned()),
        7 => Some(match <[u8; 16]>::try_from(name.value()) {
            Ok(octets) => Ipv6Addr::from(octets).segments().map(|segment| format!("{segment:04x}")).join(":"),
            Err(_) => Ipv4Addr::from(<[u8; 4]>::try_from(name.value()).ok()?).to_string(),
        }),
        _ => None,
    };
    Some(elements(list.value()).into_iter().filter_map(text).collect())
}

pub fn describe(file_name: &str, certificate: &[u8]) -> Option<Value> {
    let fields = elements(descend(*elements(certificate).first()?, &[0])?.value());
    let [_version, _serial, _algorithm, issuer, validity, subject, public_key, rest @ ..] = fields.as_slice() else {
        return None;
    };
    let (key_type, bits) = key(*public_key)?;
    let fingerprint: Vec<_> = digest(&SHA256, certificate).as_ref().iter().map(|byte| format!("{byte:02X}")).collect();
    Some(json!({
        "filename": file_name, "fingerprint": fingerprint.join(":"), "issuer": name(*issuer), "subject": name(*subject),
        "notbefore": seconds(descend(*validity, &[0])?)?, "notafter": seconds(descend(*validity, &[1])?)?,
        "public-key-type": key_type, "public-key-bits": bits,
        "san": rest.last().and_then(|extensions| alternative_names(*extensions)).unwrap_or_default(),
        "pem": encode_string("CERTIFICATE", LineEnding::LF, certificate).ok()?,
    }))
}
