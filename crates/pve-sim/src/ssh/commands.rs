//! The programs that a node has.

use base64::prelude::*;
use regex_lite::Regex;
use std::time::Duration;

use super::shell::{Input, Output, Shell};
use super::{Login, proxmox};
use crate::storage::Blob;

const NOT_FOUND: u32 = 127;
const ADMIN_PROGRAMS: [&str; 3] = ["pct", "pvesm", "qm"];
/// Those that a guest has too.
#[rustfmt::skip]
pub(super) const PROGRAMS: [&str; 23] = [
    "base64", "bash", "cat", "chmod", "cut", "echo", "false", "grep", "hostname", "id", "mkdir", "mv", "rm", "sed", "sh",
    "sha256sum", "sleep", "stat", "tee", "test", "true", "wc", "whoami",
];

/// The full path of a program. `/usr/sbin` is not on an ordinary user's `PATH`.
fn locate(program: &str, is_root: bool) -> Option<String> {
    let name = program.rsplit('/').next()?;
    let is_admin = ADMIN_PROGRAMS.contains(&name);
    let path = format!("/usr/{}/{name}", if is_admin { "sbin" } else { "bin" });
    let found =
        if program == name { is_root || !is_admin } else { program == path || format!("/usr{program}") == path };
    found.then_some(path)
}

pub(super) async fn run(login: &Login, program: &str, arguments: &[String], input: Input) -> Output {
    let not_found = |program| Output::failure(NOT_FOUND, format!("bash: line 1: {program}: command not found"));
    let Some(path) = locate(program, login.is_root()) else { return not_found(program) };
    let name = path.rsplit('/').next().unwrap_or_default();
    let words: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let (options, operands): (Vec<&str>, Vec<&str>) = words.iter().partition(|word| word.starts_with('-'));
    let has = |letter| options.iter().any(|option| !option.starts_with("--") && option.contains(letter));
    let outcome = match (name, &operands[..]) {
        ("sudo", _) => return sudo(login, arguments, input).await,
        _ if login.is_in_a_guest() && ADMIN_PROGRAMS.contains(&name) => return not_found(program),
        ("pct", _) => return proxmox::pct(login, arguments, input).await,
        ("sleep", [seconds]) => {
            tokio::time::sleep(Duration::try_from_secs_f64(seconds.parse().unwrap_or(0.0)).unwrap_or_default()).await;
            Ok(Vec::new())
        }
        ("flock", [_, _, ..]) => return flock(login, arguments, input).await,
        ("perl", _) if words.concat().contains("assemble_ticket") => return proxmox::root_ticket(login),
        ("base64", [file]) => {
            login.read(file).and_then(|file| whole(&file.data)).map(|bytes| BASE64_STANDARD.encode(bytes).into())
        }
        ("base64", []) if has('d') => BASE64_STANDARD.decode(text_of(&input.await).trim()).map_err(|_| "invalid input"),
        ("qm" | "pvesm", _) => return proxmox::run(login, name, &words).await,
        ("true" | ":", _) => return Output::default(),
        ("false", _) => return Output::verdict(false),
        ("[" | "test", _) => return test(login, words.strip_suffix(&["]"]).unwrap_or(&words)),
        ("grep" | "cut" | "wc", _) => return filter(name, &words, &text_of(&input.await)),
        ("echo", _) => Ok(format!("{}\n", words.join(" ")).into()),
        ("id", []) if has('u') => Ok(if login.is_root() { "0\n" } else { "1000\n" }.into()),
        ("whoami", []) => Ok(format!("{}\n", login.user).into()),
        ("hostname", []) => Ok(format!("{}\n", login.node).into()),
        ("cat", []) => whole(&input.await),
        ("tee", [file]) => tee(login, file, has('a'), input).await,
        ("cat", [file]) => login.read(file).and_then(|file| whole(&file.data)),
        ("sha256sum", [file]) => login
            .read(file)
            .map(|found| format!("{}  {file}\n", found.data.checksum("sha256").unwrap_or_default()).into()),
        ("stat", [file]) if options == ["-c%a"] => login.stat(file).map(|found| format!("{:o}\n", found.mode).into()),
        ("sed", [script, file]) if has('i') => delete_lines(login, script, file).map(silent),
        ("chmod", [mode, file]) => u32::from_str_radix(mode, 8)
            .map_err(|_| "invalid mode")
            .and_then(|mode| login.set_mode(file, mode))
            .map(silent),
        ("mv", [from, to]) => login.rename(from, to).map(silent),
        ("rm", [file]) if has('f') && login.read(file).is_err_and(|why| why == super::files::MISSING) => Ok(Vec::new()),
        ("rm", [file]) => login.remove(file).map(silent),
        ("mkdir", [directory]) if has('p') && login.is_directory(directory) => Ok(Vec::new()),
        ("mkdir", [directory]) => login.make_directory(directory).map(silent),
        _ => return not_found(&[program].into_iter().chain(words).collect::<Vec<_>>().join(" ")),
    };
    let subject = operands.last().copied().unwrap_or_default();
    outcome.map_or_else(|why| Output::failure(1, format!("{name}: {subject}: {why}")), Output::success)
}

fn silent((): ()) -> Vec<u8> {
    Vec::new()
}

fn whole(data: &Blob) -> Result<Vec<u8>, &'static str> {
    data.bytes().map(<[u8]>::to_vec).ok_or("File too large")
}

fn text_of(data: &Blob) -> String {
    String::from_utf8_lossy(data.bytes().unwrap_or_default()).into_owned()
}

async fn sudo(login: &Login, arguments: &[String], input: Input) -> Output {
    let command = &arguments[arguments.iter().take_while(|word| word.starts_with('-')).count()..];
    let Some((program, arguments)) = command.split_first().filter(|(program, _)| !program.ends_with("sudo")) else {
        return Output::failure(1, "usage: sudo [-n] command");
    };
    let Some(path) = locate(program, true) else {
        return Output::failure(1, format!("sudo: {program}: command not found"));
    };
    let allowed = login
        .cluster
        .with(|state| state.ssh.accounts.get(&login.user).is_some_and(|own| own.may_sudo(&path, arguments)));
    if !allowed && !login.is_root() {
        return Output::failure(1, "sudo: a password is required");
    }
    Box::pin(run(&Login { user: "root".to_owned(), ..login.clone() }, &path, arguments, input)).await
}

/// Nothing else runs between the programs of one script, so the lock itself is not needed.
async fn flock(login: &Login, arguments: &[String], input: Input) -> Output {
    match &arguments[arguments.iter().take_while(|word| word.starts_with('-')).count()..] {
        [_, program, arguments @ ..] => Box::pin(Shell::new(login.clone()).invoke(program, arguments, &input)).await,
        _ => Output::failure(64, "flock: not enough arguments"),
    }
}

/// Like the real one, it empties the file before the first byte has arrived.
async fn tee(login: &Login, path: &str, append: bool, input: Input) -> Result<Vec<u8>, &'static str> {
    login.write(path, Blob::new(b""), append)?;
    let data = input.await;
    let echo = whole(&data).unwrap_or_default();
    login.write(path, data, append).map(|()| echo)
}

/// `sed -i '/<pattern>/d'`.
fn delete_lines(login: &Login, script: &str, path: &str) -> Result<(), &'static str> {
    let pattern = script.strip_prefix('/').and_then(|rest| Regex::new(rest.strip_suffix("/d")?).ok());
    let pattern = pattern.ok_or("pve-sim's sed knows only /<pattern>/d")?;
    let text = text_of(&login.read(path)?.data);
    let kept: String =
        text.split_inclusive('\n').filter(|line| !pattern.is_match(line.trim_end_matches('\n'))).collect();
    login.write(path, Blob::new(kept.as_bytes()), false)
}

fn test(login: &Login, words: &[&str]) -> Output {
    let number = |text: &str| text.trim().parse::<i64>().ok();
    Output::verdict(match *words {
        ["-z", text] => text.is_empty(),
        ["-n", text] | [text] => !text.is_empty(),
        ["-d", path] => login.is_directory(path),
        ["-f", path] => login.read(path).is_ok(),
        ["-e", path] => login.is_directory(path) || login.read(path).is_ok(),
        [left, "=" | "==", right] => left == right,
        [left, "!=", right] => left != right,
        [left, "-gt", right] => number(left) > number(right),
        [left, "-eq", right] => number(left) == number(right),
        _ => return Output::failure(2, format!("test: pve-sim does not know '{}'", words.join(" "))),
    })
}

fn filter(name: &str, words: &[&str], text: &str) -> Output {
    let print = |lines: Vec<&str>| Output::success(lines.into_iter().flat_map(|line| [line, "\n"]).collect::<String>());
    match (name, words) {
        ("wc", ["-l"]) => Output::success(format!("{}\n", text.matches('\n').count())),
        ("grep", [pattern]) => {
            let Ok(pattern) = Regex::new(pattern) else {
                return Output::failure(2, "grep: Invalid regular expression");
            };
            let lines: Vec<&str> = text.lines().filter(|line| pattern.is_match(line)).collect();
            Output { status: u32::from(lines.is_empty()), ..print(lines) }
        }
        ("cut", ["-d", separator, "-f", field]) => {
            let index = field.parse::<usize>().unwrap_or(1).saturating_sub(1);
            let cut = |line| {
                if str::contains(line, separator) {
                    str::split(line, separator).nth(index).unwrap_or_default()
                } else {
                    line
                }
            };
            print(text.lines().map(cut).collect())
        }
        _ => Output::failure(2, format!("{name}: pve-sim does not know '{}'", words.join(" "))),
    }
}
