//! What sets the file resources apart from each other.

use async_trait::async_trait;
use pve::storage::Storage;
use pve::{Client, Deadline, Error, TaskEnd, VolumeId};
use tfplug::{Diagnostic, Diagnostics, Value};

use super::content_record::ContentRecord;
use crate::context::Context;
use crate::report::Arguments;
use crate::resources::files::content::names::Name;
use crate::resources::files::content::text;
use crate::resources::files::content::web;
use crate::table::kind::Text;
use crate::table::{Attr, Spec, derived, local};

pub const ID: Attr = derived("id", &Text, "The file's volume id, as `datastore_id:content_type/file_name`.");
pub const NODE_NAME: Attr = local("node_name", &Text, "The node that gets the file.").required().replaces();
pub const DATASTORE_ID: Attr =
    local("datastore_id", &Text, "The storage that holds the file.").required().replaces().sent_as("storage");

pub struct FileSpec {
    pub spec: Spec,
    /// The content types that it can store.
    pub content_types: &'static [&'static str],
    /// The attribute with the file's size. In a plan it is unknown exactly if the content is to be transferred.
    pub size: &'static str,
    pub timeout: &'static str,
    /// The node fetches the content. A new name is then an update, so that the old file stays until the new one is in.
    pub is_fetched: bool,
}

#[async_trait]
pub trait FileType: Send + Sync {
    fn about(&self) -> &'static FileSpec;

    fn validate(&self, _config: &Value, _diagnostics: &mut Diagnostics) {}

    /// The name that the configuration calls for, as far as it is known. `prior` is null for a new file.
    fn name(&self, config: &Value, prior: &Value) -> Result<Name, Diagnostic>;

    /// The file name, where only the source can tell it.
    async fn ask_name(&self, _client: &Client, _wanted: &Value) -> Result<Option<String>, Diagnostic> {
        Ok(None)
    }

    /// Whether the source differs from what was last transferred. A check that cannot be made warns, and says no.
    /// For a new file only the warnings count.
    async fn is_stale(&self, file_plan: &FilePlan<'_>, diagnostics: &mut Diagnostics) -> Result<bool, Diagnostic>;

    async fn transfer(&self, job: &TransferJob<'_>) -> Result<Transferred, TransferError>;
}

/// A file that is being planned.
pub struct FilePlan<'a> {
    pub context: &'a Context,
    /// The configuration with its defaults.
    pub wanted: &'a Value,
    pub prior: &'a Value,
    pub volume: Option<&'a VolumeId>,
    pub content_record: &'a ContentRecord,
}

impl FilePlan<'_> {
    pub fn is_new(&self) -> bool {
        self.prior.is_null()
    }
}

/// Whose file has the name before a transfer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occupant {
    None,
    Ours,
    Foreign,
}

/// A transfer to carry out.
pub struct TransferJob<'a> {
    pub attrs: &'static [Attr],
    pub context: &'a Context,
    pub client: &'a Client,
    pub wanted: &'a Value,
    pub volume: &'a VolumeId,
    pub occupant: Occupant,
    pub deadline: Deadline,
}

impl TransferJob<'_> {
    pub fn node(&self) -> &str {
        text(self.wanted, "node_name")
    }

    pub fn storage(&self) -> Storage<'_> {
        self.client.storage(self.node(), self.volume.storage())
    }

    /// Refuses to write over someone else's file, unless the argument `consent` allows it.
    pub fn ensure_may_write(&self, consent: &str) -> Result<(), Diagnostic> {
        if self.occupant != Occupant::Foreign || self.wanted.get(consent).is_true() {
            return Ok(());
        }
        let (node, volume) = (self.node(), self.volume);
        let cure = format!(
            "This resource did not make it. Import it with the id {node}/{volume}, choose another file_name, \
             or set {consent} = true to write over it."
        );
        Err(Diagnostic::error(format!("{volume} already exists on {node}"), cure))
    }

    pub fn failure(&self, error: &Error, touched: bool) -> TransferError {
        let summary = format!("Could not store {} on {}", self.volume, self.node());
        let mut diagnostic = Arguments { attrs: self.attrs, config: self.wanted }.failure(summary, error);
        // A task's log quotes the URL, whose login and query may be secret.
        if let Some(url) = self.wanted.get("url").as_text() {
            diagnostic.detail = diagnostic.detail.replace(url, &web::shown(url));
        }
        TransferError { diagnostic, touched }
    }
}

/// A transfer that succeeded.
#[derive(Default)]
pub struct Transferred {
    /// What is known of the content. A `size` is checked against the storage.
    pub content_record: ContentRecord,
    /// Values of computed attributes.
    pub facts: Vec<(&'static str, Value)>,
    pub end: TaskEnd,
}

/// A transfer that failed.
pub struct TransferError {
    pub diagnostic: Diagnostic,
    /// Whether anything under the file's name may have changed.
    pub touched: bool,
}

impl From<Diagnostic> for TransferError {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { diagnostic, touched: false }
    }
}

pub fn unchecked(what: &str, cause: &str) -> Diagnostic {
    let detail = format!("{}.\n\nThe stored file is left as it is.", cause.trim_end_matches('.'));
    Diagnostic::warning(format!("Could not check {what} for changes"), detail)
}
