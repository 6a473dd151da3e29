//! The `lxc.*` lines of a container's file, for which the API has no call.

use base64::prelude::*;

use crate::{Deadline, Error, Guest, Payload, Result};

/// Puts the input in the place of the file, if the input is whole and the file is still the one that was read.
const REPLACE: &str = r#"cat >"$1.tmp.ferrox" && [ "$(sha256sum "$1.tmp.ferrox")" = "$3  $1.tmp.ferrox" ] && [ "$(sha256sum "$1")" = "$2  $1" ] && mv "$1.tmp.ferrox" "$1" && exit 0; rm -f "$1.tmp.ferrox"; exit 75"#;
const HAS_CHANGED: i64 = 75;
const ATTEMPTS: u32 = 3;

/// Whether a key of a container's file is one of LXC's own, and neither an id map nor its environment.
pub fn is_raw_setting(key: &str) -> bool {
    key.starts_with("lxc.") && !["lxc.idmap", "lxc.environment.runtime"].contains(&key)
}

/// All from the first section's header on belongs to a snapshot or to what is pending, and stays as it is.
fn with_settings(file: &[u8], lines: &[String]) -> Vec<u8> {
    let all = Vec::from_iter(file.split_inclusive(|byte| *byte == b'\n'));
    let (main, sections) = all.split_at(all.iter().position(|line| line.starts_with(b"[")).unwrap_or(all.len()));
    let is_kept = |line: &&[u8]| {
        !line.is_empty()
            && !is_raw_setting(String::from_utf8_lossy(line).split([':', '=']).next().unwrap_or_default().trim())
    };
    let kept = main.iter().map(|line| line.strip_suffix(b"\n").unwrap_or(line)).filter(is_kept);
    let gap = (!sections.is_empty()).then_some(&b""[..]);
    let main = kept.chain(lines.iter().map(String::as_bytes)).chain(gap).flat_map(|line| [line, b"\n"]);
    Vec::from_iter(main.chain(sections.iter().copied())).concat()
}

impl Guest {
    /// Replaces the lines for which [`is_raw_setting`] holds. It takes the lock that Proxmox takes, over SSH.
    pub async fn write_raw_settings(&self, lines: &[String], by: Deadline) -> Result<()> {
        let (file, lock) =
            (format!("/etc/pve/lxc/{}.conf", self.vmid), format!("/run/lock/lxc/pve-config-{}.lock", self.vmid));
        let shell = self.client.ssh(&self.node);
        let write = async {
            for _ in 0..ATTEMPTS {
                let printed = shell.run(&["base64", "-w0", &file], true).await?;
                // A login script may print first.
                let old = BASE64_STANDARD.decode(printed.lines().next_back().unwrap_or_default());
                let old = old.map_err(|_| Error::Invalid(format!("{file} could not be read")))?;
                if old
                    .split(|byte| *byte == b'\n')
                    .take_while(|line| !line.starts_with(b"["))
                    .any(|line| line.starts_with(b"lock:"))
                {
                    return Err(Error::Invalid(format!("{self} is locked. Apply again when its task has ended")));
                }
                let (new, old) = (Payload::from_bytes(with_settings(&old, lines)), Payload::from_bytes(old));
                let command = ["flock", "-w10", &lock, "sh", "-c", REPLACE, "sh", &file, old.sha256(), new.sha256()];
                match shell.run_to_its_exit(&command, Some(&new)).await? {
                    exit if exit.code == 0 => return Ok(()),
                    exit if exit.code == HAS_CHANGED && exit.stderr.is_empty() => {}
                    exit => {
                        return Err(Error::Invalid(format!(
                            "{file} could not be locked and written. {}",
                            exit.last_words()
                        )));
                    }
                }
            }
            Err(Error::Invalid(format!("Someone else keeps changing {file}. Apply again")))
        };
        by.limit("the container's file", write).await?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_raw_settings_of_the_main_section_change() {
        let (head, tail) =
            ("#lxc.a: note\narch: amd64\nlxc.idmap: u 0 1 2\n", "\n[pve:pending]\nswap: 1\n\n[old]\nlxc.cap.drop: a\n");
        let file = format!("{head}lxc.cap.drop = a\n{tail}");
        assert_eq!(
            with_settings(file.as_bytes(), &["lxc.arch: b".into()]),
            format!("{head}lxc.arch: b\n{tail}").as_bytes()
        );
    }
}
