//! The CPU models that QEMU comes with.

use crate::Version;
use crate::schema::formats::ensure;
use crate::schema::matches;

/// By vendor, and by the first version that has them.
const MODELS: &[(&str, Version, &str)] = &[
    ("default", Version::V8, "host max kvm32 kvm64 qemu32 qemu64 x86-64-v2 x86-64-v2-AES x86-64-v3 x86-64-v4"),
    (
        "AuthenticAMD",
        Version::V8,
        "athlon phenom Opteron_G1 Opteron_G2 Opteron_G3 Opteron_G4 Opteron_G5 EPYC EPYC-IBPB EPYC-v3 EPYC-v4 \
         EPYC-Rome EPYC-Rome-v2 EPYC-Rome-v3 EPYC-Rome-v4 EPYC-Milan EPYC-Milan-v2 EPYC-Genoa",
    ),
    ("AuthenticAMD", Version::V9, "EPYC-v5 EPYC-Rome-v5 EPYC-Milan-v3 EPYC-Genoa-v2 EPYC-Turin"),
    (
        "GenuineIntel",
        Version::V8,
        "486 pentium pentium2 pentium3 coreduo core2duo Conroe Penryn Nehalem Nehalem-IBRS Westmere \
         Westmere-IBRS SandyBridge SandyBridge-IBRS IvyBridge IvyBridge-IBRS Haswell Haswell-IBRS Haswell-noTSX \
         Haswell-noTSX-IBRS Broadwell Broadwell-IBRS Broadwell-noTSX Broadwell-noTSX-IBRS Skylake-Client \
         Skylake-Client-IBRS Skylake-Client-noTSX-IBRS Skylake-Client-v4 Skylake-Server Skylake-Server-IBRS \
         Skylake-Server-noTSX-IBRS Skylake-Server-v4 Skylake-Server-v5 Cascadelake-Server Cascadelake-Server-v2 \
         Cascadelake-Server-noTSX Cascadelake-Server-v4 Cascadelake-Server-v5 Cooperlake Cooperlake-v2 \
         KnightsMill Icelake-Client Icelake-Client-noTSX Icelake-Server Icelake-Server-noTSX Icelake-Server-v3 \
         Icelake-Server-v4 Icelake-Server-v5 Icelake-Server-v6 SapphireRapids SapphireRapids-v2 GraniteRapids",
    ),
    (
        "GenuineIntel",
        Version::V9,
        "Icelake-Server-v7 SapphireRapids-v3 SapphireRapids-v4 GraniteRapids-v2 GraniteRapids-v3 SierraForest \
         SierraForest-v2 SierraForest-v3 ClearwaterForest",
    ),
];
const ARM_MODELS: &str = r"a64fx|cortex-a(35|53|55|57|710|72|76)|neoverse-(n1|n2|v1)";

/// Each model for x86, with its vendor.
pub fn offered(version: Version) -> impl Iterator<Item = (&'static str, &'static str)> {
    let known = MODELS.iter().filter(move |(_, since, _)| *since <= version);
    known.flat_map(|(vendor, _, names)| names.split(' ').map(move |name| (name, *vendor)))
}

/// A custom model is taken to exist, since the simulator keeps none.
pub fn check(model: &str, version: Version) -> Result<(), String> {
    let exists = model.starts_with("custom-")
        || offered(version).any(|(name, _)| name == model)
        || version >= Version::V9 && matches(ARM_MODELS, model);
    ensure(exists, format!("Built-in cputype '{model}' is not defined (missing 'custom-' prefix?)"))
}
