//! Parses the test blocks of a program: comments in which a line `==` ends the description.
//!
//! Values stay text here, because reading them needs the types of the entry point.

use std::path::Path;

use raido::Error;
use regex_lite::{Regex, RegexBuilder};

/// Everything that a program's test blocks say.
#[derive(Default)]
pub struct Spec {
    pub tags: Vec<String>,
    /// The error with which the compiler must reject the program.
    pub rejection: Option<Pattern>,
    pub warnings: Vec<Pattern>,
    pub cases: Vec<Case>,
    pub properties: Vec<String>,
}

pub struct Case {
    pub entries: Vec<String>,
    pub name: Option<String>,
    pub line: usize,
    pub tags: Vec<String>,
    pub input: Input,
    pub expected: Expected,
}

pub enum Input {
    Values(Data),
    Random(Text),
    Script(Data),
}

pub enum Expected {
    Success,
    Values(Data),
    /// Whatever the judge gives.
    Auto,
    Failure(Pattern),
}

pub enum Data {
    Inline(Text),
    /// Relative to the program's folder.
    File(String),
}

/// What stands between braces, padded so that its columns are those of the file.
pub struct Text {
    pub text: String,
    pub line: usize,
}

pub type Pattern = Regex;

/// A line number and a message.
type Fault = (usize, String);

impl Spec {
    /// `path` is where the text is from.
    pub fn parse_in(source: &str, path: &Path) -> Result<Self, Error> {
        Self::parse(source).map_err(|(line, message)| Error::Usage(format!("{}:{line}: {message}", path.display())))
    }

    fn parse(source: &str) -> Result<Self, Fault> {
        let mut spec = Self::default();
        let lines = source.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
        let mut lines = lines.zip(1..);
        while let Some((_, line)) =
            lines.find(|(line, _)| line.strip_prefix("--").is_some_and(|rest| rest.trim() == "=="))
        {
            let comments = lines.by_ref().map_while(|(line, _)| line.strip_prefix("--"));
            let text: String = comments.flat_map(|comment| ["  ", comment, "\n"]).collect();
            Parser { text: &text, at: 0, line: line + 1 }.block(&mut spec)?;
        }
        Ok(spec)
    }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    line: usize,
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
}

impl<'a> Parser<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn take(&mut self, length: usize) -> &'a str {
        let taken = &self.rest()[..length];
        self.line += taken.matches('\n').count();
        self.at += length;
        taken
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest().find(|c| !belongs(c)).unwrap_or(self.rest().len()))
    }

    fn rest_of_line(&mut self) -> &'a str {
        self.take_while(|c| c != '\n').trim()
    }

    /// Skips white space and comments, and returns what follows.
    fn next(&mut self) -> &'a str {
        self.take_while(char::is_whitespace);
        while self.rest().starts_with("--") {
            self.rest_of_line();
            self.take_while(char::is_whitespace);
        }
        self.rest()
    }

    /// Takes a keyword or a sign if it comes next.
    fn eat(&mut self, token: &str) -> bool {
        let ends_there = |after: &str| !(token.ends_with(is_in_word) && after.starts_with(is_in_word));
        let found = self.next().strip_prefix(token).is_some_and(ends_there);
        if found {
            self.take(token.len());
        }
        found
    }

    fn expected<T>(&mut self, wanted: &str) -> Result<T, Fault> {
        let line = self.line;
        Err(match self.next().split_whitespace().next() {
            Some(word) => (self.line, format!("expected {wanted}, but found `{word}`")),
            None => (line, format!("expected {wanted}, but the test block ends")),
        })
    }

    fn block(&mut self, spec: &mut Spec) -> Result<(), Fault> {
        let words = |text: &str| text.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
        let mut entries = words("main");
        while !self.next().is_empty() {
            if self.eat("==") {
                entries = words("main");
            } else if self.eat("tags") {
                spec.tags.extend(words(&self.braces()?.text));
            } else if self.eat("entry:") {
                entries = words(self.rest_of_line());
                if entries.is_empty() {
                    return Err((self.line, "`entry:` needs the names of entry points on its line".to_owned()));
                }
            } else if self.eat("property:") {
                spec.properties.extend(words(self.rest_of_line()));
            } else if self.eat("structure") {
                self.next();
                self.take_while(is_in_word);
                self.braces()?;
            } else if self.eat("warning:") {
                spec.warnings.push(self.pattern()?);
            } else if self.eat("error:") {
                spec.rejection = Some(self.pattern()?);
            } else {
                spec.cases.push(self.case(entries.clone())?);
            }
        }
        Ok(())
    }

    fn case(&mut self, entries: Vec<String>) -> Result<Case, Fault> {
        let (line, start) = (self.line, self.at);
        let name = self.eat("\"").then(|| self.take_while(|c| c != '"' && c != '\n').to_owned());
        if name.is_some() && !self.eat("\"") {
            return Err((line, "the name of this case has no closing `\"`".to_owned()));
        }
        let mut tags = Vec::new();
        while !self.eat("input") {
            match self.take_while(is_in_word) {
                "" => {
                    (self.line, self.at) = (line, start);
                    return self.expected("a test case (`input { ... }`), `entry:`, `tags` or `error:`");
                }
                tag => tags.push(tag.to_owned()),
            }
        }
        let has = |keyword| tags.iter().any(|tag| tag == keyword);
        let input = match (has("random"), has("script")) {
            (true, _) => Input::Random(self.braces()?),
            (_, true) => Input::Script(self.data()?),
            _ => Input::Values(self.data()?),
        };
        Ok(Case { entries, name, line, tags, input, expected: self.expectation()? })
    }

    fn expectation(&mut self) -> Result<Expected, Fault> {
        if self.eat("auto") {
            if self.eat("output") { Ok(Expected::Auto) } else { self.expected("`output` after `auto`") }
        } else if self.eat("output") {
            self.data().map(Expected::Values)
        } else if self.eat("error:") {
            self.pattern().map(Expected::Failure)
        } else {
            Ok(Expected::Success)
        }
    }

    fn data(&mut self) -> Result<Data, Fault> {
        if !self.eat("@") {
            return self.braces().map(Data::Inline);
        }
        self.take_while(|c| c == ' ' || c == '\t');
        match self.take_while(|c| !c.is_whitespace()) {
            "" => Err((self.line, "expected the name of a file after `@`".to_owned())),
            name => Ok(Data::File(name.to_owned())),
        }
    }

    fn braces(&mut self) -> Result<Text, Fault> {
        if !self.eat("{") {
            return self.expected("`{`");
        }
        let column = self.text[..self.at].bytes().rev().take_while(|&byte| byte != b'\n').count();
        let (line, start) = (self.line, self.at);
        let mut depth = 1;
        while depth > 0 {
            let Some(next) = self.next().chars().next() else {
                return Err((line, "this `{` has no `}` in its comment".to_owned()));
            };
            self.take(next.len_utf8());
            match next {
                '{' => depth += 1,
                '}' => depth -= 1,
                '"' => {
                    self.take_while(|c| c != '"' && c != '\n');
                    self.take(usize::from(self.rest().starts_with('"')));
                }
                _ => {}
            }
        }
        Ok(Text { text: " ".repeat(column) + &self.text[start..self.at - 1], line })
    }

    fn pattern(&mut self) -> Result<Pattern, Fault> {
        let pattern = self.rest_of_line();
        let regex = RegexBuilder::new(pattern).dot_matches_new_line(true).build();
        regex.map_err(|cause| (self.line, format!("`{pattern}` is not a regular expression: {cause}")))
    }
}
