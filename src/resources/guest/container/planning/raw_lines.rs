//! `lxc_config`: the lines of a container's file that Proxmox hands to LXC as they are.

use pve::guest::is_raw_setting;
use serde_json::Value as Json;
use tfplug::{Diagnostic, Diagnostics, Path, Type, Value};

use crate::table::Kind;

/// The keys that Proxmox keeps, without `lxc.`. It drops any other line when it next writes the file.
const KEYS: &str = "apparmor.allow_incomplete apparmor.allow_nesting apparmor.profile apparmor.raw arch autodev cap.drop \
    cap.keep console.logfile console.path devtty.dir environment environment.hooks group hook.autodev hook.clone \
    hook.destroy hook.mount hook.post-stop hook.pre-mount hook.pre-start hook.start hook.stop hook.version include \
    init.cmd init.cwd init.gid init.groups init.uid kmsg log.file log.level mount.auto mount.entry mount.fstab pty.max \
    rootfs.mount seccomp.notify.cookie seccomp.notify.proxy seccomp.profile selinux.context signal.halt signal.reboot \
    signal.stop start.auto start.delay start.order sysctl.fs.mqueue sysctl.kernel.msgmax sysctl.kernel.msgmnb \
    sysctl.kernel.msgmni sysctl.kernel.sem sysctl.kernel.shm_rmid_forced sysctl.kernel.shmall sysctl.kernel.shmmax \
    sysctl.kernel.shmmni tty.max uts.name";
const FAMILIES: [&str; 4] = ["cgroup.", "cgroup2.", "net.", "prlimit."];

pub struct RawLines;

fn parse(line: &str) -> Option<(&str, &str)> {
    line.split_once([':', '=']).map(|(key, value)| (key.trim(), value.trim()))
}

fn spell(key: &str, value: &str) -> String {
    format!("{key}: {value}").trim_end().to_owned()
}

impl Kind for RawLines {
    fn wire(&self) -> Type {
        Type::List(Box::new(Type::String))
    }

    fn encode(&self, value: &Value) -> Option<String> {
        let lines = value.items().iter().filter_map(|line| parse(line.as_str()?));
        Some(Vec::from_iter(lines.map(|(key, value)| spell(key, value))).join("\n")).filter(|text| !text.is_empty())
    }

    fn decode(&self, text: &str) -> Option<Value> {
        Some(Value::list(text.lines()))
    }
}

/// The lines of a config, for its view.
pub fn in_config(config: &Json) -> Option<String> {
    let pairs =
        config["lxc"].as_array().into_iter().flatten().filter_map(|pair| pair[0].as_str().zip(pair[1].as_str()));
    let lines = Vec::from_iter(pairs.filter(|(key, _)| is_raw_setting(key)).map(|(key, value)| spell(key, value)));
    (!lines.is_empty()).then(|| lines.join("\n"))
}

pub fn validate(config: &Value, diagnostics: &mut Diagnostics) {
    let is_kept = |key: &str| {
        KEYS.split_whitespace().any(|known| known == key) || FAMILIES.iter().any(|family| key.starts_with(family))
    };
    for (index, line) in config.get("lxc_config").items().iter().enumerate() {
        let Some(line) = line.as_text() else { continue };
        let problem = match parse(line).and_then(|(key, _)| key.strip_prefix("lxc.")) {
            _ if line.trim().contains(char::is_control) => {
                "It must be one line. Give each line an item of its own.".to_owned()
            }
            Some("idmap") => "Id maps go in `idmap` blocks.".to_owned(),
            Some("environment.runtime") => "That is set by `environment_variables`.".to_owned(),
            Some(key) if is_kept(key) && key.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c)) => {
                continue;
            }
            Some(key) => format!("Proxmox does not keep `lxc.{key}`. Check its spelling in lxc.container.conf(5)."),
            None => "It must be a key and its value, such as `lxc.cap.drop: mknod`.".to_owned(),
        };
        let path = Path::from("lxc_config").index(index);
        diagnostics.push(Diagnostic::error(format!("Invalid value for {path}"), problem).at(path));
    }
}
