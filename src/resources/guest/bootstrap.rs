//! `proxmox_cloudinit_bootstrap`: a VM's first boot, with cloud-init data that is deleted afterwards.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use pve::guest::agent::{Answer, Interface, is_reachable};
use pve::guest::{ConfigPatch, GuestKind, GuestLists};
use pve::{Deadline, Guest, VolumeId};
use tfplug::{Block, Change, Diagnostic, Diagnostics, Failure, Instance, Plan, PlanRequest, Resource, Type, Value};

use super::lifecycle::power;
use super::lookup::by_vmid;
use super::lookup::live::Live;
use super::owner::BY_VM_ID;
use super::planning::kinds::{GIVEN_VMID, STORAGE, has_agent};
use super::planning::settings::Timeouts;
use super::vm::{CD_SLOT, Qemu, wait_for_cloud_init};
use crate::context::{Context, ServedResource};
use crate::engine::{ID, Owner};
use crate::report::OrReport;
use crate::resources::files::cloud_init_image;
use crate::table::kind::{Int, Opaque, Pattern, Text};
use crate::table::{self, Attr, Origin, Record, Spec, Start, derived, identifier, local};

const EMPTY_DRIVE: &str = "none,media=cdrom";
const ADDRESS_WAIT: Duration = Duration::from_secs(120);
const SEED: [&str; 7] =
    ["datastore_id", "file_name", "interface", "user_data", "meta_data", "network_config", "vendor_data"];

#[rustfmt::skip]
const TABLE: &[Attr] = &[
    ID,
    identifier("vm_id", &GIVEN_VMID, "The VM, which must be off and have the guest agent."),
    local("datastore_id", &STORAGE, "The storage that holds the image meanwhile. It must take `iso` content.").required(),
    local("file_name", &Pattern(r"[\w.-]+\.iso", "a name that ends in `.iso`"), "The image's name, which must be free. By default, `cloudinit-bootstrap-` and the vmid.").chosen(),
    local("interface", &CD_SLOT, "The slot for the image. It must be free, or an empty CD drive.").also_computed().or("ide0"),
    local("user_data", &Text, "The user data, such as a `#cloud-config` document.").required().sensitive(),
    local("meta_data", &Text, "The meta-data. By default only an `instance-id`.").sensitive(),
    local("network_config", &Text, "The network configuration. Without it the guest uses DHCP.").sensitive(),
    local("vendor_data", &Text, "The vendor data, which the user data overrides.").sensitive(),
    local("timeout", &Int::within(1, 86_400), "Seconds to wait for each step, such as cloud-init's run.").also_computed().or("1800"),
    derived("seed_file_id", &Text, "The id that the image had."),
    derived("ipv4_addresses", &Opaque(|| Type::Map(Box::new(Type::List(Box::new(Type::String))))), "The IPv4 addresses that each interface had after the first boot."),
];

static SPEC: Spec = Spec {
    names: &["proxmox_cloudinit_bootstrap"],
    doc: "Boots a VM once with cloud-init data, waits until cloud-init has finished, and then ejects and deletes that data. \
        It needs no SSH. The VM stays running, and a destroy undoes nothing.",
    attrs: TABLE,
    import_id: None,
    privileges: "`VM.Audit`, `VM.Config.CDROM`, `VM.Config.Disk`, `VM.PowerMgmt` and `VM.GuestAgent.Unrestricted` (`VM.Monitor` \
        on Proxmox VE 8) on the VM; `Datastore.Audit`, `Datastore.AllocateTemplate` and `Datastore.Allocate` on the storage.",
};

struct Bootstrap;

pub fn resource() -> ServedResource {
    (&SPEC, Arc::new(Bootstrap))
}

async fn set(Live { guest: vm, digest, .. }: &Live, key: &str, text: &str, limit: Duration) -> Result<(), Diagnostic> {
    let patch = ConfigPatch { set: [(key.to_owned(), text.to_owned())].into(), ..ConfigPatch::default() };
    let written = vm.configure(&patch, digest.as_ref(), Deadline::after(limit)).await;
    written.map(drop).or_report(format!("Could not set {key} of {vm}"))
}

fn obstacle(live: &Live, slot: &str) -> Option<String> {
    if live.is_running {
        Some("It is running already. Give it `started = false`.".to_owned())
    } else if !has_agent(&live.view) {
        Some(
            "Only the guest agent can tell when cloud-init has finished. Give it `agent { enabled = true }`."
                .to_owned(),
        )
    } else if live.config.get(slot).is_some_and(|drive| !drive.starts_with("none,")) {
        Some(format!("Its slot {slot} is in use. Choose another `interface`."))
    } else {
        None
    }
}

async fn boot(
    live: &mut Live,
    slot: &str,
    seed: &VolumeId,
    limit: Duration,
    diagnostics: &mut Diagnostics,
) -> Result<(), Diagnostic> {
    let order = live.config.get("boot").map(str::to_owned);
    set(live, slot, &format!("{seed},media=cdrom"), limit).await?;
    live.reload(&Qemu).await?;
    // Proxmox puts a new CD drive in the boot order.
    if let Some(order) = order.filter(|order| live.config.get("boot") != Some(order)) {
        set(live, "boot", &order, limit).await?;
    }
    power::start(live, &Timeouts::all(limit), diagnostics).await?;
    wait_for_cloud_init(&live.guest, limit, diagnostics).await
}

/// The image holds secrets, so it goes also after a failure.
async fn remove_seed(vm: &Guest, slot: &str, seed: &VolumeId, limit: Duration) -> Result<(), Diagnostic> {
    let live = Live::find(vm, &Qemu).await?;
    if let Some(live) = live.filter(|live| live.config.get(slot).is_some_and(|drive| drive.contains(&seed.to_string())))
    {
        set(&live, slot, EMPTY_DRIVE, limit).await?;
    }
    let deleted = vm.client.storage(&vm.node, seed.storage()).delete(seed, Deadline::after(limit)).await;
    deleted.map(drop).or_report(format!("Could not delete {seed}"))
}

async fn addresses(vm: &Guest) -> Value {
    let own = |interface: &Interface| {
        Vec::from_iter(
            interface
                .addresses
                .iter()
                .filter(|address| address.is_ipv4() && is_reachable(address))
                .map(ToString::to_string),
        )
    };
    let has_one = |interfaces: &[Interface]| interfaces.iter().any(|interface| !own(interface).is_empty());
    let interfaces = match vm.wait_for_agent(Deadline::after(ADDRESS_WAIT), has_one).await {
        Answer::Interfaces(interfaces) => interfaces,
        _ => Vec::new(),
    };
    let with_addresses = interfaces.iter().filter(|interface| !own(interface).is_empty());
    Value::object(with_addresses.map(|interface| (interface.name.as_str(), Value::list(own(interface)))))
}

#[async_trait]
impl Resource<Context> for Bootstrap {
    fn schema(&self) -> Block {
        SPEC.schema()
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        table::validate(TABLE, config, diagnostics);
    }

    async fn read(
        &self,
        context: &Context,
        state: Instance,
        _: &mut Diagnostics,
    ) -> Result<Option<Instance>, Diagnostic> {
        let is_gone = by_vmid::is_gone(&context.shared::<GuestLists>(), context.client()?, &state.value).await;
        Ok((!is_gone).then_some(state))
    }

    async fn plan(&self, context: &Context, request: PlanRequest, _: &mut Diagnostics) -> Result<Plan, Diagnostic> {
        let (Instance { value: prior, private }, record) = (request.prior, Record::new(Origin::Created));
        let start = if prior.is_null() { Start::Nothing } else { Start::State(&prior) };
        let table::Planned { value: mut planned, requires_replace } =
            table::plan(TABLE, &record, start, &request.config);
        if prior.is_null() {
            BY_VM_ID.check_new(context, &planned)?;
        } else if requires_replace.is_empty() {
            for name in SEED {
                let written = request.config.get(name);
                let is_changed =
                    planned.get(name) != prior.get(name) || (!written.is_null() && written != prior.get(name));
                if is_changed && !written.is_unknown() {
                    let cure = "The VM has had its first boot, and the data is gone. Put the old value back, or replace the VM \
                        together with this resource.";
                    return Err(Diagnostic::error(format!("`{name}` cannot change"), cure).at(name));
                }
            }
            planned.set("timeout", request.config.get("timeout").or(prior.get("timeout")).clone());
        }
        Ok(Plan { planned: Instance { value: planned, private }, requires_replace })
    }

    async fn create(
        &self,
        context: &Context,
        change: Change,
        diagnostics: &mut Diagnostics,
    ) -> Result<Instance, Failure> {
        let (mut state, mut record) = (change.planned.value, Record::new(Origin::Created));
        BY_VM_ID.confirm(context, &state, &mut record, true).await?;
        let vm = by_vmid::named_in(context.client()?, &state).await.or_report("Could not find the VM")?;
        let refusal = |detail: String| Diagnostic::error(format!("Could not bootstrap {vm}"), detail);
        if vm.kind != GuestKind::Vm {
            return Err(refusal("Only a VM has cloud-init. Check `vm_id`.".to_owned()).into());
        }
        if state.get("file_name").as_text().is_none() {
            state.set("file_name", format!("cloudinit-bootstrap-{}.iso", vm.vmid));
        }
        let text = |name: &str| state.get(name).as_str().unwrap_or_default().to_owned();
        let (slot, limit) =
            (text("interface"), Duration::from_secs(state.get("timeout").as_int().unwrap_or_default().unsigned_abs()));
        let seed = VolumeId::parse(&format!("{}:iso/{}", text("datastore_id"), text("file_name")))
            .map_err(|error| refusal(error.to_string()))?;
        let (mut live, storage) = (Live::load(&vm, &Qemu).await?, vm.client.storage(&vm.node, seed.storage()));
        obstacle(&live, &slot).map_or(Ok(()), |obstacle| Err(refusal(obstacle)))?;
        if storage.look_up(&seed).await.or_report(format!("Could not look for {seed}"))?.is_some() {
            return Err(refusal(format!(
                "{seed} exists, and was left alone. Delete it, or choose another `file_name`."
            ))
            .into());
        }
        storage
            .upload(&seed, &cloud_init_image(&state), Deadline::after(limit))
            .await
            .or_report(format!("Could not upload {seed}"))?;
        let booted = boot(&mut live, &slot, &seed, limit, diagnostics).await;
        if let Err(failure) = remove_seed(&vm.uncancellable(), &slot, &seed, limit).await {
            let detail = format!(
                "{}. {}\n\nIt holds the cloud-init data. Eject it from {slot}, and delete it.",
                failure.summary, failure.detail
            );
            diagnostics.push(Diagnostic::warning(format!("{seed} is still there"), detail));
        }
        booted?;
        state.set("id", vm.vmid.to_string());
        state.set("seed_file_id", seed.to_string());
        state.set("ipv4_addresses", addresses(&live.guest).await);
        Ok(Instance { value: state, private: record.to_bytes() })
    }

    async fn update(&self, _: &Context, change: Change, _: &mut Diagnostics) -> Result<Instance, Failure> {
        Ok(change.planned)
    }

    async fn delete(&self, _: &Context, _: Instance, _: &mut Diagnostics) -> Result<(), Failure> {
        Ok(())
    }
}
