//! Custom CPU models, which have an API since 9.2.

use serde_json::Value;

use crate::api::{Call, Perm, Router};
use crate::qemu::running::cpu_models;
use crate::schema::{BOOL, Kind, Param, TEXT, int, int_from, opt, req};
use crate::section::{self, EDIT, SectionType, locked, with};
use crate::{ApiError, Release, Result, State, fail};

const LOCK: &str = "file-virtual-guest_cpu-models_conf";
const NAME: &[Param] = &[req("cputype", Kind::Pattern(r"(?i)[a-z][\w-]+")).max_length(40)];
const KEYS: &[Param] = &[
    opt("flags", Kind::Pattern(r"[+-][\w.-]+(;[+-][\w.-]+)*")),
    opt("guest-phys-bits", int(32, 64)),
    opt("hidden", BOOL),
    opt("hv-vendor-id", Kind::Pattern("[a-zA-Z0-9]{1,12}")),
    opt("level", int_from(0)),
    opt("phys-bits", Kind::Pattern(r"host|\d+")),
    opt("reported-model", TEXT),
];
const MODEL: SectionType = SectionType {
    name: "cpu-model",
    required: "",
    optional: "flags guest-phys-bits hidden hv-vendor-id level phys-bits reported-model",
    fixed: "",
};

pub fn routes(router: &mut Router) {
    let (all, one, since) =
        ("/cluster/qemu/custom-cpu-models", "/cluster/qemu/custom-cpu-models/{cputype}", Release::V9_2);
    let modify = Perm::All("/mapping/cpu/{cputype}", &["Mapping.Modify"]);
    router.get(all, Perm::User).since_release(since).run(|state, _| {
        state.datacenter.cpu_models.keys().map(|name| describe(state, name)).collect::<Result<Value>>()
    });
    let see = Perm::Any("/mapping/cpu/{cputype}", &["Mapping.Audit", "Mapping.Use", "Mapping.Modify"]);
    router.get(one, see).since_release(since).params(NAME).run(|state, call| describe(state, name_in(call)));
    let creation = router.post(all, Perm::All("/mapping/cpu", &["Mapping.Modify"])).since_release(since);
    creation.params(NAME).params(KEYS).params(&[req("reported-model", TEXT)]).run_async(locked(
        LOCK,
        "",
        |state, call| {
            check_reported_model(state, call)?;
            let (name, models) = (name_in(call), &mut state.datacenter.cpu_models);
            if models.contains_key(name) {
                fail!("custom CPU model '{name}' already exists");
            }
            models.insert(name.to_owned(), MODEL.create(section::values(&call.params, KEYS))?);
            Ok(())
        },
    ));
    router.put(one, modify).since_release(since).params(&[NAME, KEYS, EDIT].concat()).run_async(locked(
        LOCK,
        "",
        |state, call| {
            check_reported_model(state, call)?;
            let model = state.datacenter.cpu_models.get_mut(name_in(call)).ok_or_else(|| missing(call))?;
            *model = MODEL.update(model, section::values(&call.params, KEYS), &call.params.list("delete"))?;
            Ok(())
        },
    ));
    router.delete(one, modify).since_release(since).params(NAME).run_async(locked(LOCK, "", |state, call| {
        state.datacenter.cpu_models.remove(name_in(call)).map(drop).ok_or_else(|| missing(call))
    }));
}

/// It must be one of QEMU's own, which Proxmox's `x86-64-v2` and the like are not.
fn check_reported_model(state: &State, call: &Call) -> Result<()> {
    let Some(model) = call.params.get("reported-model") else { return Ok(()) };
    let is_qemus = |name: &&str| !name.starts_with("x86-64-") && !name.starts_with("custom-");
    if is_qemus(&model) && cpu_models::check(model, state.version).is_ok() {
        return Ok(());
    }
    let mut names = Vec::from_iter(cpu_models::offered(state.version).map(|(name, _)| name).filter(is_qemus));
    names.sort_by_key(|name| name.to_lowercase());
    let problem = format!("value '{model}' does not have a value in the enumeration '{}'", names.join(", "));
    Err(ApiError::param("reported-model", problem))
}

fn name_in(call: &Call) -> &str {
    let name = call.params.text("cputype");
    name.strip_prefix("custom-").unwrap_or(name)
}

fn missing(call: &Call) -> ApiError {
    ApiError::failed(format!("custom CPU model '{}' does not exist", name_in(call)))
}

fn describe(state: &State, name: &str) -> Result<Value> {
    let Some(model) = state.datacenter.cpu_models.get(name) else { fail!("Custom cputype '{name}' not found") };
    Ok(with(model, [("cputype", format!("custom-{name}").into())]))
}
