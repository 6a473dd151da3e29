//! The attributes of `proxmox_virtual_environment_file`.

use crate::resources::files::content::names::FileName;
use crate::resources::files::lifecycle::file_type::{DATASTORE_ID, FileSpec, ID, NODE_NAME};
use crate::table::kind::{AnyCase, Flag, Int, OneOf, Pattern, TLS_VERSIONS, Text};
use crate::table::{Attr, Slots, Spec, block, derived, local};

const CONTENT_TYPES: &[&str] = &["backup", "import", "iso", "snippets", "vztmpl"];
const MODE: Pattern = Pattern("0*[1-7][0-7]{0,3}", "permission bits in octal, such as `0755`");
const SHA256: Pattern = Pattern(r"\s*[0-9a-fA-F]{64}\s*", "64 hexadecimal digits");

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    ID.also_computed(),
    NODE_NAME,
    DATASTORE_ID,
    local("content_type", &OneOf(CONTENT_TYPES), "The file's type of content. By default the ending of its name decides. `snippets` and `backup` need SSH.").chosen().history().replaces().sent_as("content"),
    block("source_file", Slots::Optional, SOURCE_FILE, "Take the content from a file on this machine, or from a URL."),
    block("source_raw", Slots::Optional, SOURCE_RAW, "Take the content from the configuration."),
    local("file_mode", &MODE, "The mode of a snippet or backup. The SSH user must be root, or own the folder."),
    local("overwrite", &Flag, "Overwrite an existing file of the same name, and undo changes that others make to the stored file.").or("1"),
    local("upload_mode", &OneOf(&["stream", "sftp"]), "How a snippet or backup is sent over SSH. `sftp` cannot use sudo.").or("stream"),
    local("timeout_upload", &Int::at_least(1), "The seconds that a transfer may take.").or("1800"),
    derived("file_name", &Text, "The name under which the file is stored."),
    derived("file_size", &Int::ANY, "The file's size in bytes."),
    derived("file_tag", &Text, "The SHA-256 digest of what was last transferred."),
    derived("file_modification_date", &Text, "The modification time that `source_file` had at the last transfer."),
];

#[rustfmt::skip]
const SOURCE_FILE: &[Attr] = &[
    local("path", &Text, "A path on this machine, or an HTTP or HTTPS URL that this machine fetches.").required(),
    local("file_name", &FileName, "The name to store the file under. By default the last part of `path`.").or("").sent_as("filename"),
    local("checksum", &AnyCase(&SHA256), "The SHA-256 digest that the source must have.").or(""),
    local("decompression_algorithm", &OneOf(&["gz", "xz", "zst", "bz2"]), "Unpack the source on this machine before it is sent."),
    local("insecure", &Flag, "Accept any TLS certificate of the URL's server.").or("0"),
    local("min_tls", &TLS_VERSIONS, "The oldest TLS version to accept from that server. By default 1.3.").or(""),
    local("changed", &Flag, "Turning this on sends the file once more. Ferrox notices a changed source without it.").or("0"),
];

const SOURCE_RAW: &[Attr] = &[
    local("data", &Text, "The content.").required(),
    local("file_name", &FileName, "The name to store the file under.").required().sent_as("filename"),
    local("resize", &Int::within(0, 1 << 30), "Pad the content with spaces to this many bytes.").or("0"),
];

pub static ABOUT: FileSpec = FileSpec {
    spec: Spec {
        names: &["proxmox_virtual_environment_file"],
        doc: "A file that the provider sends to a storage: a snippet, an image, a container template or a backup. \
              New content updates it in place.",
        attrs: TABLE,
        import_id: Some("pve1/local:snippets/user-data.yaml"),
        privileges: "`Datastore.Audit`, `Datastore.AllocateTemplate` and `Datastore.Allocate` on the storage. \
                     Snippets and backups also need SSH to the node.",
    },
    content_types: CONTENT_TYPES,
    size: "file_size",
    timeout: "timeout_upload",
    is_fetched: false,
};
