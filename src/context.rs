//! What every call of one run shares.

use crate::table::Spec;
use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pve::Client;
use pve::network::NetworkQueue;
use tfplug::{Action, DataSource, Diagnostic, Diagnostics, Resource, Severity, Value};

use crate::report::{self, OrReport};
use crate::table::{self, Attr};

pub struct Context {
    client: Result<Client, Diagnostic>,
    pub behaviour: Behaviour,
    caches: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
    pub network: NetworkQueue,
}

impl Context {
    /// A provider block that cannot be used yet is an error only to the calls that need the cluster.
    pub fn new(client: Result<Client, Diagnostic>, behaviour: Behaviour) -> Self {
        let network = NetworkQueue::new(behaviour.activate_foreign_network_changes);
        Self { client, behaviour, caches: Mutex::default(), network }
    }

    pub fn client(&self) -> Result<&Client, Diagnostic> {
        self.client.as_ref().map_err(Clone::clone)
    }

    /// The one value of this type that all calls of the run share. Each engine keeps its caches and locks here, under
    /// types of its own.
    pub fn shared<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut caches = self.caches.lock().unwrap_or_else(PoisonError::into_inner);
        let cache = caches.entry(TypeId::of::<T>()).or_insert_with(|| Arc::new(T::default()));
        Arc::clone(cache).downcast().unwrap_or_default()
    }

    /// Whether a state's `node_name` is down. A refresh then keeps that state, under the warning that this adds.
    pub async fn is_out_of_reach(&self, state: &Value, diagnostics: &mut Diagnostics) -> bool {
        let (Ok(client), Some(node)) = (&self.client, state.get("node_name").as_text()) else { return false };
        let is_down = client.is_down(node).await;
        diagnostics.extend(is_down.then(|| report::node_down(node)));
        is_down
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
#[derive(Clone, Debug, Default)]
pub struct Behaviour {
    pub inherited_agent_timeout: Duration,
    /// New content replaces a file and the guests made from it, as it does with bpg's provider.
    pub rebuild_guests_on_file_change: bool,
    pub activate_foreign_network_changes: bool,
    pub tmp_dir: std::path::PathBuf,
    pub random_vm_ids: Option<std::ops::RangeInclusive<u32>>,
    /// How a plan reports what a guest needs and the cluster lacks. `None` turns those checks off.
    pub preflight: Option<Severity>,
}

pub type ServedResource = (&'static Spec, Arc<dyn Resource<Context>>);

pub type ServedDataSource = (&'static Spec, Arc<dyn DataSource<Context>>);
pub type ServedAction = (&'static Spec, Arc<dyn Action<Context>>);
