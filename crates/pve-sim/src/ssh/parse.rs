//! The part of the shell's grammar that providers use: lists, pipes, `if`, functions, quotes and substitutions.

const MAX_DEPTH: usize = 32;

pub(super) type Script = Vec<(When, Vec<Command>)>;
pub(super) type Word = Vec<Piece>;

/// When a pipeline runs, given how the one before it ended.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum When {
    Always,
    AfterSuccess,
    AfterFailure,
}

#[derive(Clone)]
pub(super) enum Command {
    Simple { words: Vec<Word>, redirects: Vec<Redirect> },
    If { condition: Script, then: Script, otherwise: Script },
    Function { name: String, body: Script },
}

#[derive(Clone)]
pub(super) enum Redirect {
    ErrorsToOutput,
    ToFile { errors: bool, append: bool, path: Word },
}

#[derive(Clone)]
pub(super) enum Piece {
    Text(String),
    Variable { name: String, default: String, quoted: bool },
    Output { script: Script, quoted: bool },
}

pub(super) fn parse(text: &str) -> Result<Script, String> {
    let mut parser = Parser { rest: text, depth: 0 };
    let script = parser.script()?;
    if parser.rest.is_empty() { Ok(script) } else { Err(parser.unexpected()) }
}

pub(super) fn is_name_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

fn ends_word(letter: char) -> bool {
    " \t\n;&|<>()".contains(letter)
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn unexpected(&self) -> String {
        match self.rest.split_whitespace().next() {
            Some(token) => {
                format!("syntax error near unexpected token `{token}' (pve-sim knows only part of the shell)")
            }
            None => "syntax error: unexpected end of file".to_owned(),
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|letter| !keep(letter)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn take_letter(&mut self) -> Result<char, String> {
        let letter = self.rest.chars().next().ok_or_else(|| self.unexpected())?;
        self.rest = &self.rest[letter.len_utf8()..];
        Ok(letter)
    }

    fn skip(&mut self, letters: &str) {
        self.take_while(|letter| letters.contains(letter));
    }

    fn next_word(&self) -> &'a str {
        self.rest.split(ends_word).next().unwrap_or_default()
    }

    fn script(&mut self) -> Result<Script, String> {
        self.descend()?;
        let (mut script, mut when) = (Script::new(), When::Always);
        loop {
            self.skip(" \t\n;");
            let closes = ["then", "elif", "else", "fi", "}"].contains(&self.next_word()) || self.rest.starts_with(')');
            if closes || self.rest.is_empty() {
                self.depth -= 1;
                return Ok(script);
            }
            let mut pipeline = vec![self.command()?];
            while !self.rest.starts_with("||") && self.eat("|") {
                pipeline.push(self.command()?);
            }
            script.push((when, pipeline));
            let links = [("&&", When::AfterSuccess), ("||", When::AfterFailure)];
            when = links.into_iter().find(|(token, _)| self.eat(token)).map_or(When::Always, |(_, when)| when);
        }
    }

    fn descend(&mut self) -> Result<(), String> {
        self.depth += 1;
        if self.depth > MAX_DEPTH { Err("nested too deeply".to_owned()) } else { Ok(()) }
    }

    fn command(&mut self) -> Result<Command, String> {
        self.skip(" \t\n");
        let first = self.next_word();
        let command = if first == "if" {
            self.expect("if")?;
            self.conditional()?
        } else if !first.is_empty() && self.eat(&format!("{first}()")) {
            self.skip(" \t\n");
            self.expect("{")?;
            let body = self.script()?;
            self.expect("}")?;
            Command::Function { name: first.to_owned(), body }
        } else {
            self.simple()?
        };
        self.skip(" \t");
        Ok(command)
    }

    /// What follows `if` or `elif`, up to and including `fi`.
    fn conditional(&mut self) -> Result<Command, String> {
        self.descend()?;
        let condition = self.script()?;
        self.expect("then")?;
        let then = self.script()?;
        let otherwise = if self.eat("elif") {
            vec![(When::Always, vec![self.conditional()?])]
        } else {
            let otherwise = if self.eat("else") { self.script()? } else { Script::new() };
            self.expect("fi")?;
            otherwise
        };
        self.depth -= 1;
        Ok(Command::If { condition, then, otherwise })
    }

    fn simple(&mut self) -> Result<Command, String> {
        let (mut words, mut redirects) = (Vec::new(), Vec::new());
        loop {
            self.skip(" \t");
            if self.eat("2>&1") {
                redirects.push(Redirect::ErrorsToOutput);
            } else if let Some(operator) = ["2>", ">"].into_iter().find(|operator| self.eat(operator)) {
                let append = self.eat(">");
                self.skip(" \t");
                redirects.push(Redirect::ToFile { errors: operator == "2>", append, path: self.word()? });
            } else if !self.next_word().is_empty() {
                words.push(self.word()?);
            } else if words.is_empty() && redirects.is_empty() {
                return Err(self.unexpected());
            } else {
                return Ok(Command::Simple { words, redirects });
            }
        }
    }

    fn word(&mut self) -> Result<Word, String> {
        let (mut word, mut quoted) = (Word::new(), false);
        while quoted || !self.next_word().is_empty() {
            let text = match self.take_letter()? {
                '"' => {
                    quoted = !quoted;
                    String::new()
                }
                '\'' if !quoted => {
                    let text = self.take_while(|letter| letter != '\'');
                    self.expect("'")?;
                    text.to_owned()
                }
                '\\' if !quoted || self.rest.starts_with(['$', '`', '"', '\\']) => self.take_letter()?.to_string(),
                '`' => return Err("pve-sim does not know backquotes".to_owned()),
                '$' => {
                    word.push(self.substitution(quoted)?);
                    continue;
                }
                letter => letter.to_string(),
            };
            match word.last_mut() {
                Some(Piece::Text(before)) => before.push_str(&text),
                _ => word.push(Piece::Text(text)),
            }
        }
        Ok(word)
    }

    /// What follows a `$`.
    fn substitution(&mut self, quoted: bool) -> Result<Piece, String> {
        if self.eat("(") {
            let script = self.script()?;
            self.expect(")")?;
            return Ok(Piece::Output { script, quoted });
        }
        let braced = self.eat("{");
        let name = if self.eat("@") { "@" } else { self.take_while(is_name_letter) }.to_owned();
        let default = if braced && self.eat(":-") { self.take_while(|letter| letter != '}') } else { "" }.to_owned();
        if braced {
            self.expect("}")?;
        }
        Ok(if name.is_empty() { Piece::Text("$".to_owned()) } else { Piece::Variable { name, default, quoted } })
    }
}
