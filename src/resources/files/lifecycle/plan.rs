//! The plan of a file. Its id is known wherever it can be, so that new content never replaces a guest.

use pve::VolumeId;
use tfplug::{Diagnostic, Diagnostics, Instance, Path, Plan, PlanRequest, Value};

use super::content_record::ContentRecord;
use super::file_type::{FilePlan, FileType};
use crate::context::Context;
use crate::resources::files::content::names::{BY_API, Name};
use crate::resources::files::content::text;
use crate::table::{self, Origin, Record, Start};

pub async fn plan(
    file_type: &dyn FileType,
    context: &Context,
    PlanRequest { prior, config }: PlanRequest,
    diagnostics: &mut Diagnostics,
) -> Result<Plan, Diagnostic> {
    let (about, Instance { value: prior, private }) = (file_type.about(), prior);
    let attrs = about.spec.attrs;
    let record = if prior.is_null() { Record::new(Origin::Created) } else { Record::open(&private, attrs, &prior)? };
    let mut wanted = table::plan(attrs, &Record::new(Origin::Created), Start::Nothing, &config).value;
    let name = file_type.name(&config, &prior)?;
    let volume = name.volume(wanted.get("datastore_id"))?;
    let rebuilds = context.behaviour.rebuild_guests_on_file_change;
    // An id that is unknown until the file is made is what replaces the guests that use it.
    set_name(&mut wanted, &name, volume.as_ref(), rebuilds);
    let content_record = ContentRecord::of(&record);
    let file_plan =
        FilePlan { context, wanted: &wanted, prior: &prior, volume: volume.as_ref(), content_record: &content_record };
    let planned =
        |value, requires_replace| Plan { planned: Instance { value, private: record.to_bytes() }, requires_replace };
    if file_plan.is_new() {
        file_type.is_stale(&file_plan, diagnostics).await?;
        diagnostics.extend(missing_ssh(context, volume.as_ref()));
        return Ok(planned(wanted, Vec::new()));
    }
    let mut kept = table::plan(attrs, &record, Start::State(&prior), &config);
    if !kept.requires_replace.is_empty() {
        return Ok(planned(wanted, kept.requires_replace));
    }
    if volume.as_ref().is_none_or(|volume| volume.to_string() != text(&prior, "id")) {
        let replaces = rebuilds || !about.is_fetched;
        return Ok(planned(wanted, Vec::from_iter(replaces.then(|| Path::from("file_name")))));
    }
    let is_altered = content_record.is_altered && wanted.get("overwrite").as_bool() != Some(false);
    if !(file_type.is_stale(&file_plan, diagnostics).await? || is_altered || content_record.is_damaged) {
        kept.value.set("file_name", prior.get("file_name").clone());
        return Ok(planned(kept.value, Vec::new()));
    }
    diagnostics.extend(missing_ssh(context, volume.as_ref()));
    // Nothing says that the guests of an imported file were made from other content, or that a repair changes it.
    if rebuilds && (record.is_applied || record.is_from_bpg) && !content_record.is_damaged {
        return Ok(planned(wanted, vec![about.size.into()]));
    }
    diagnostics.push(new_content(&prior, &content_record, is_altered));
    wanted.set("id", prior.get("id").clone());
    Ok(planned(wanted, Vec::new()))
}

fn set_name(wanted: &mut Value, name: &Name, volume: Option<&VolumeId>, hides_id: bool) {
    let known = |text: Option<&str>| text.map_or(Value::Unknown, Value::from);
    wanted.set("id", known(volume.filter(|_| !hides_id).map(VolumeId::to_string).as_deref()));
    wanted.set("content_type", known(name.content_type.as_deref()));
    if wanted.get("file_name").is_unknown() {
        wanted.set("file_name", known(volume.map(VolumeId::file_name)));
    }
}

fn missing_ssh(context: &Context, volume: Option<&VolumeId>) -> Option<Diagnostic> {
    let content_type = volume?.content_type().filter(|content_type| !BY_API.contains(content_type))?;
    let missing = context.client().ok()?.missing_ssh_login()?;
    let detail = format!(
        "Proxmox's API does not take `{content_type}` content, and {missing}. Fill in the provider's ssh block. \
         Cloud-init data can do without SSH as a proxmox_cloud_init_iso."
    );
    Some(Diagnostic::warning("The apply will need SSH", detail))
}

fn new_content(prior: &Value, content_record: &ContentRecord, is_altered: bool) -> Diagnostic {
    let cause = match () {
        () if content_record.is_damaged => "Its last transfer failed.",
        () if is_altered => "It was changed on the storage. With overwrite = false such a change stays.",
        () => "Its source is not known to be what was last transferred.",
    };
    let is_cloud_init = text(prior, "content_type") == "snippets" || !prior.get("user_data").is_null();
    let cloud_init = if is_cloud_init {
        " Those that take cloud-init data from it run cloud-init afresh at their next start."
    } else {
        ""
    };
    let detail = format!(
        "{cause}\n\nThe file keeps its id, so guests that use it are not rebuilt.{cloud_init} To rebuild them, use \
         replace_triggered_by, or the provider's rebuild_guests_on_file_change."
    );
    Diagnostic::warning(format!("{} will be written again", text(prior, "id")), detail)
}
