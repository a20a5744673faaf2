//! Package paths, versions, and the file `futhark.pkg`.

use std::fmt::{self, Display};
use std::path::Path;
use std::str::FromStr;

use raido::Error;

/// Such as `github.com/user/repo@2`. As a relative path it never leaves its folder, and it is no option of git's.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct PackagePath(String);

impl FromStr for PackagePath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let path = Self(text.to_owned());
        let is_name = |name: &str| {
            !name.is_empty()
                && !name.starts_with(['.', '-'])
                && name.chars().all(|c| c.is_alphanumeric() || "._-~".contains(c))
        };
        match path.repository().split('/').all(is_name)
            && text.split_once('@').is_none_or(|(_, major)| number(major).is_some())
        {
            true => Ok(path),
            false => Err(format!(
                "expected a package path such as github.com/user/repo, without https://, but found `{text}`"
            )),
        }
    }
}

impl PackagePath {
    pub fn repository(&self) -> &str {
        self.0.split_once('@').map_or(&self.0, |(repository, _)| repository)
    }

    /// Whether the version's major number is the one that this path stands for.
    pub fn admits(&self, version: &Version) -> bool {
        let major = version.numbers[0];
        self.0.split_once('@').map_or(major <= 1, |(_, wanted)| number(wanted) == Some(major))
    }

    pub fn as_path(&self) -> &Path {
        Path::new(&self.0)
    }
}

impl Display for PackagePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|number: &u64| number.to_string() == text)
}

fn is_hash(text: &str) -> bool {
    text.len() >= 7 && text.chars().all(|c| c.is_ascii_hexdigit())
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    numbers: [u64; 3],
    pub stage: Stage,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// `0.0.0-yyyymmddhhmmss+hash`
    Commit {
        time: u64,
        hash: String,
    },
    Release,
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let version = match text.strip_prefix("0.0.0-").and_then(|rest| rest.split_once('+')) {
            Some((time, hash)) => (number(time).filter(|_| is_hash(hash)))
                .map(|time| Self { numbers: [0; 3], stage: Stage::Commit { time, hash: hash.to_owned() } }),
            None => (text.split('.').map(number).collect::<Option<Vec<_>>>())
                .and_then(|numbers| Some(Self { numbers: numbers.try_into().ok()?, stage: Stage::Release })),
        };
        version.ok_or_else(|| format!("expected a version such as 1.0.0, but found `{text}`"))
    }
}

impl Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.numbers;
        write!(f, "{major}.{minor}.{patch}")?;
        if let Stage::Commit { time, hash } = &self.stage { write!(f, "-{time}+{hash}") } else { Ok(()) }
    }
}

#[derive(Clone)]
pub struct Requirement {
    pub path: PackagePath,
    pub version: Version,
    /// The commit that the version is expected to be.
    pub hash: Option<String>,
}

#[derive(Default)]
pub struct Manifest {
    pub package: Option<PackagePath>,
    /// Each with the comments before it.
    requirements: Vec<(Vec<String>, Requirement)>,
    /// Those before `package`, before `require`, before `}` and after it.
    comments: [Vec<String>; 4],
}

/// The words of a manifest, which sets comments aside as it passes them.
struct Words<'a> {
    rest: &'a str,
    comments: Vec<String>,
}

impl<'a> Words<'a> {
    fn peek(&mut self) -> &'a str {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with("--") {
            let (comment, rest) = self.rest.split_once(['\n', '\r']).unwrap_or((self.rest, ""));
            self.comments.push(comment.trim_end().to_owned());
            self.rest = rest.trim_start();
        }
        let end = self
            .rest
            .find(|c: char| c.is_whitespace() || c == '{' || c == '}')
            .map_or(self.rest.len(), |end| end.max(1));
        &self.rest[..end]
    }

    fn next(&mut self) -> &'a str {
        let word = self.peek();
        self.rest = &self.rest[word.len()..];
        word
    }

    fn eat(&mut self, word: &str) -> bool {
        self.peek() == word && self.next() == word
    }

    fn take_comments(&mut self) -> Vec<String> {
        std::mem::take(&mut self.comments)
    }
}

impl Manifest {
    pub fn of(package: PackagePath) -> Self {
        Self { package: Some(package), ..Self::default() }
    }

    /// `name` stands for the file in messages.
    pub fn parse(text: &str, name: &str) -> Result<Self, Error> {
        let mut words = Words { rest: text.trim_start_matches('\u{feff}'), comments: Vec::new() };
        Self::read(&mut words).map_err(|message| {
            let line = text[..text.len() - words.rest.len()].matches('\n').count() + 1;
            Error::Usage(format!("{name}:{line}: {message}"))
        })
    }

    fn read(words: &mut Words) -> Result<Self, String> {
        // To take an emptied file at its word would have `sync` delete everything.
        if words.peek().is_empty() {
            return Err("the file has neither `package PATH` nor `require { }`".to_owned());
        }
        let mut manifest = Self::default();
        if words.eat("package") {
            (manifest.package, manifest.comments[0]) = (Some(words.next().parse()?), words.take_comments());
        }
        if words.eat("require") {
            if !words.eat("{") {
                return Err("expected `{` after `require`".to_owned());
            }
            manifest.comments[1] = words.take_comments();
            while !words.eat("}") {
                if words.peek().is_empty() {
                    return Err("the `{` of `require` has no `}`".to_owned());
                }
                let comments = words.take_comments();
                manifest.requirements.push((comments, Self::read_requirement(words)?));
            }
            manifest.comments[2] = words.take_comments();
        }
        match words.peek() {
            "" => manifest.comments[3] = words.take_comments(),
            word => {
                return Err(format!(
                    "expected `package PATH` and then `require {{ }}`, but found `{}`",
                    word.escape_debug()
                ));
            }
        }
        Ok(manifest)
    }

    fn read_requirement(words: &mut Words) -> Result<Requirement, String> {
        let (path, version) = (words.next().parse()?, words.next().parse()?);
        match words.peek().starts_with('#').then(|| words.next()[1..].to_lowercase()) {
            Some(hash) if !is_hash(&hash) => Err(format!("expected the hash of a commit, but found `#{hash}`")),
            hash => Ok(Requirement { path, version, hash }),
        }
    }

    pub fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        self.requirements.iter().map(|(_, requirement)| requirement)
    }

    /// Gives the requirement that it replaces.
    pub fn require(&mut self, new: Requirement) -> Option<Requirement> {
        if let Some((_, old)) = self.requirements.iter_mut().find(|(_, old)| old.path == new.path) {
            return Some(std::mem::replace(old, new));
        }
        self.requirements.push((Vec::new(), new));
        None
    }

    /// Whether it was required. The comments before it stay.
    pub fn remove(&mut self, path: &PackagePath) -> bool {
        let Some(at) = self.requirements().position(|requirement| requirement.path == *path) else { return false };
        let (comments, _) = self.requirements.remove(at);
        self.requirements.get_mut(at).map_or(&mut self.comments[2], |(next, _)| next).splice(..0, comments);
        true
    }
}

impl Display for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = |comments: &[String], indent: &str| {
            comments.iter().flat_map(|comment| [indent, comment, "\n"]).collect::<String>()
        };
        let [first, second, last_inside, after] = &self.comments;
        if let Some(package) = &self.package {
            writeln!(f, "{}package {package}\n", lines(first, ""))?;
        }
        writeln!(f, "{}require {{", lines(second, ""))?;
        for (comments, Requirement { path, version, hash }) in &self.requirements {
            let hash = hash.as_ref().map(|hash| format!(" #{hash}")).unwrap_or_default();
            writeln!(f, "{}  {path} {version}{hash}", lines(comments, "  "))?;
        }
        write!(f, "{}}}\n{}", lines(last_inside, "  "), lines(after, ""))
    }
}
