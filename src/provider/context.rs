//! What every call of one run shares.

use std::time::Duration;

use pve::Client;
use pve::network::NetworkQueue;
use tfplug::{Diagnostic, Diagnostics, Value};

use crate::files::{Claims, Snippets};
use crate::report::OrReport;
use crate::table::kind::Span;
use crate::table::{self, Attr};

pub struct Context {
    client: Result<Client, Diagnostic>,
    pub behaviour: Behaviour,
    pub snippets: Snippets,
    pub files: Claims,
    pub network: NetworkQueue,
    pub guests: crate::guest::Shared,
    pub turns: crate::object::Turns,
}

impl Context {
    /// A provider block that cannot be used yet is an error only to the calls that need the cluster.
    pub fn new(client: Result<Client, Diagnostic>, behaviour: Behaviour) -> Self {
        let network = NetworkQueue::new(behaviour.activate_foreign_network_changes);
        Self {
            client,
            network,
            guests: Default::default(),
            turns: Default::default(),
            snippets: Snippets::default(),
            files: Claims::default(),
            behaviour,
        }
    }

    pub fn client(&self) -> Result<&Client, Diagnostic> {
        self.client.as_ref().map_err(Clone::clone)
    }

    /// Refuses the arguments that the cluster is too old or too new for. Asks for its version only if one is in use.
    pub async fn check_version(
        &self,
        attrs: &'static [Attr],
        config: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        let Ok(client) = &self.client else { return Ok(()) };
        for (path, attr) in table::version_needs(attrs, config) {
            let version = client.version().await.or_report("Could not read the version of Proxmox VE")?;
            let is_reached = |(major, minor): &(u32, u32)| version.at_least(*major, *minor);
            if let Some((major, minor)) = attr.until.filter(is_reached) {
                let cure = format!("The cluster runs {version}. {}", attr.deprecation.unwrap_or("Leave it out."));
                diagnostics
                    .push(Diagnostic::error(format!("Proxmox VE {major}.{minor} has dropped {path}"), cure).at(path));
            } else if let Some((major, minor)) = attr.since.filter(|since| !is_reached(since)) {
                let cure = format!("The cluster runs {version}. Upgrade it, or leave the argument out.");
                diagnostics.push(Diagnostic::error(format!("{path} needs Proxmox VE {major}.{minor}"), cure).at(path));
            }
        }
        Ok(())
    }
}

/// The provider block's settings that change what resources do.
#[derive(Clone, Debug)]
pub struct Behaviour {
    pub inherited_agent_timeout: Duration,
    /// New content replaces a file and the guests made from it, as it does with bpg's provider.
    pub rebuild_guests_on_file_change: bool,
    pub activate_foreign_network_changes: bool,
    pub tmp_dir: std::path::PathBuf,
    pub random_vm_ids: Option<std::ops::RangeInclusive<u32>>,
}

impl Behaviour {
    pub fn from_config(config: &Value) -> Self {
        let setting = |name: &str| match (config.get(name), table::find(super::config::TABLE, name)) {
            (written, Some(attr)) if written.is_unknown() || !attr.is_written(written) => attr.default_value(),
            (written, _) => written.clone(),
        };
        let vmid = |name: &str| setting(name).as_int().and_then(|id| u32::try_from(id).ok()).unwrap_or_default();
        Self {
            inherited_agent_timeout: setting("inherited_agent_timeout")
                .as_str()
                .and_then(Span::parse)
                .unwrap_or_default(),
            rebuild_guests_on_file_change: setting("rebuild_guests_on_file_change").is_true(),
            activate_foreign_network_changes: setting("activate_foreign_network_changes").is_true(),
            tmp_dir: super::config::tmp_dir(config),
            random_vm_ids: setting("random_vm_ids")
                .is_true()
                .then(|| vmid("random_vm_id_start")..=vmid("random_vm_id_end")),
        }
    }
}
