//! Running a parsed script.

use std::collections::HashMap;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};

use super::parse::{Command, Piece, Redirect, Script, When, Word, is_name_letter, parse};
use super::{Login, commands};
use crate::storage::Blob;

const MAX_DEPTH: usize = 32;

/// Standard input, which only a command that reads it waits for.
pub(super) type Input = Shared<BoxFuture<'static, Blob>>;

#[derive(Default)]
pub(super) struct Output {
    pub status: u32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Output {
    pub fn success(stdout: impl Into<Vec<u8>>) -> Self {
        Self { stdout: stdout.into(), ..Self::default() }
    }

    pub fn failure(status: u32, message: impl AsRef<str>) -> Self {
        Self { status, stdout: Vec::new(), stderr: format!("{}\n", message.as_ref()).into() }
    }

    pub fn verdict(holds: bool) -> Self {
        Self { status: u32::from(!holds), ..Self::default() }
    }

    fn follow_with(&mut self, next: Output) {
        self.status = next.status;
        self.stdout.extend(next.stdout);
        self.stderr.extend(next.stderr);
    }
}

#[derive(Clone)]
pub(super) struct Shell {
    login: Login,
    variables: HashMap<String, String>,
    functions: HashMap<String, Script>,
    arguments: Vec<String>,
    /// `set -e`.
    stop_on_error: bool,
    exited: bool,
    umask: u32,
    depth: usize,
}

impl Shell {
    pub fn new(login: Login) -> Self {
        let (variables, functions, arguments) = Default::default();
        Self { login, variables, functions, arguments, stop_on_error: false, exited: false, umask: 0o022, depth: 0 }
    }

    pub async fn run_text(mut self, text: &str, input: Input) -> Output {
        match parse(text) {
            Ok(script) => self.run(&script, &input).await,
            Err(problem) => Output::failure(2, format!("bash: {problem}")),
        }
    }

    fn run<'a>(&'a mut self, script: &'a Script, input: &'a Input) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            if self.depth >= MAX_DEPTH {
                self.exited = true;
                return Output::failure(2, "bash: nested too deeply");
            }
            self.depth += 1;
            let mut output = Output::default();
            for (index, (when, pipeline)) in script.iter().enumerate() {
                let skipped = if output.status == 0 { When::AfterFailure } else { When::AfterSuccess };
                if self.exited || *when == skipped {
                    continue;
                }
                output.follow_with(self.pipeline(pipeline, input.clone()).await);
                let is_tested = script.get(index + 1).is_some_and(|(next, _)| *next != When::Always);
                self.exited |= self.stop_on_error && output.status != 0 && !is_tested;
            }
            self.depth -= 1;
            output
        })
    }

    async fn pipeline(&mut self, commands: &[Command], mut input: Input) -> Output {
        if let [only] = commands {
            return self.command(only, &input).await;
        }
        let mut output = Output::default();
        for command in commands {
            output.stdout.clear();
            output.follow_with(self.clone().command(command, &input).await);
            input = std::future::ready(Blob::new(&output.stdout)).boxed().shared();
        }
        output
    }

    async fn command(&mut self, command: &Command, input: &Input) -> Output {
        match command {
            Command::Function { name, body } => {
                self.functions.insert(name.clone(), body.clone());
                Output::default()
            }
            Command::If { condition, then, otherwise } => {
                let stop_on_error = std::mem::take(&mut self.stop_on_error);
                let mut output = self.run(condition, input).await;
                self.stop_on_error = stop_on_error;
                output.follow_with(self.run(if output.status == 0 { then } else { otherwise }, input).await);
                output
            }
            Command::Simple { words, redirects } => {
                let (mut output, mut argv) = (Output::default(), Vec::new());
                for word in words {
                    let assigns = argv.is_empty()
                        && matches!(word.first(), Some(Piece::Text(text)) if assignment(text).is_some());
                    let fields = self.expand(word, !assigns, input, &mut output).await;
                    if assigns { self.assign(&fields) } else { argv.extend(fields) }
                }
                if let Some((program, arguments)) = argv.split_first() {
                    let own = self.invoke(program, arguments, input).await;
                    output.follow_with(self.redirect(own, redirects, input).await);
                }
                output
            }
        }
    }

    fn assign(&mut self, texts: &[String]) {
        self.variables
            .extend(texts.iter().filter_map(|text| assignment(text)).map(|(name, value)| (name.into(), value.into())));
    }

    /// The fields that a word stands for. Command substitutions leave their errors and status in `side`.
    async fn expand(&self, word: &Word, split: bool, input: &Input, side: &mut Output) -> Vec<String> {
        let (mut fields, mut open) = (Vec::new(), None::<String>);
        for piece in word {
            let (text, quoted) = match piece {
                Piece::Text(text) => (text.clone(), true),
                Piece::Variable { name, quoted: true, .. } if name == "@" => return self.arguments.clone(),
                Piece::Variable { name, default, quoted } => {
                    let positional = || self.arguments.get(name.parse::<usize>().ok()?.checked_sub(1)?);
                    let value = self.variables.get(name).or_else(positional).filter(|value| !value.is_empty());
                    (if name == "@" { self.arguments.join(" ") } else { value.unwrap_or(default).clone() }, *quoted)
                }
                Piece::Output { script, quoted } => {
                    let mut output = Self { stop_on_error: false, ..self.clone() }.run(script, input).await;
                    let text =
                        String::from_utf8_lossy(&std::mem::take(&mut output.stdout)).trim_end_matches('\n').to_owned();
                    side.follow_with(output);
                    (text, *quoted)
                }
            };
            if quoted || !split {
                open.get_or_insert_default().push_str(&text);
                continue;
            }
            for letter in text.chars() {
                if letter.is_ascii_whitespace() {
                    fields.extend(open.take())
                } else {
                    open.get_or_insert_default().push(letter)
                }
            }
        }
        fields.into_iter().chain(open).collect()
    }

    async fn redirect(&self, mut output: Output, redirects: &[Redirect], input: &Input) -> Output {
        let merges = redirects.iter().any(|redirect| matches!(redirect, Redirect::ErrorsToOutput));
        if merges {
            output.stdout.append(&mut output.stderr);
        }
        for redirect in redirects {
            let Redirect::ToFile { errors, append, path } = redirect else { continue };
            let bytes = std::mem::take(if *errors { &mut output.stderr } else { &mut output.stdout });
            let path = self.expand(path, false, input, &mut Output::default()).await.concat();
            if let Err(problem) = self.login.write_under(self.umask, &path, Blob::new(&bytes), *append) {
                return Output::failure(1, format!("bash: line 1: {path}: {problem}"));
            }
        }
        output
    }

    pub async fn invoke(&mut self, program: &str, arguments: &[String], input: &Input) -> Output {
        if let Some(body) = self.functions.get(program).cloned() {
            let outer = std::mem::replace(&mut self.arguments, arguments.to_vec());
            let output = self.run(&body, input).await;
            self.arguments = outer;
            return output;
        }
        match (program, arguments) {
            ("set", options) => self.stop_on_error |= options.iter().any(|option| option.starts_with("-e")),
            ("umask", [mask]) => self.umask = u32::from_str_radix(mask, 8).unwrap_or(self.umask),
            ("exec", [program, arguments @ ..]) => return Box::pin(self.invoke(program, arguments, input)).await,
            ("export", texts) => self.assign(texts),
            ("exit", status) => {
                self.exited = true;
                return Output {
                    status: status.first().and_then(|code| code.parse().ok()).unwrap_or(0),
                    ..Output::default()
                };
            }
            ("bash" | "sh" | "/bin/bash" | "/bin/sh", [option, text, rest @ ..]) if option == "-c" => {
                let arguments = rest.iter().skip(1).cloned().collect();
                return Self { depth: self.depth, arguments, ..Self::new(self.login.clone()) }
                    .run_text(text, input.clone())
                    .await;
            }
            _ => return commands::run(&self.login, program, arguments, input.clone()).await,
        }
        Output::default()
    }
}

fn assignment(text: &str) -> Option<(&str, &str)> {
    text.split_once('=').filter(|(name, _)| !name.is_empty() && name.chars().all(is_name_letter))
}
