//! Reads packages from their repositories. Each is cloned once, bare, so nothing of it is ever checked out or run.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use raido::Error;
use tempfile::TempDir;

use super::MANIFEST;
use super::manifest::{Manifest, PackagePath, Requirement, Stage, Version};
use crate::streams::note;

/// One version of a package.
pub struct Revision {
    clone: PathBuf,
    pub commit: String,
    pub manifest: Manifest,
    /// The package and the version, for messages.
    title: String,
}

#[derive(Default)]
pub struct Repositories {
    clones: BTreeMap<String, TempDir>,
    pub is_verbose: bool,
}

fn git(clone: &Path, arguments: &[&str]) -> Result<Vec<u8>, Error> {
    let mut command = Command::new("git");
    // Within a hook these would lead git to the user's own repository.
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"] {
        command.env_remove(variable);
    }
    if arguments[0] != "clone" {
        command.arg("--git-dir=.");
    }
    let output = command.args(arguments).current_dir(clone).env("TZ", "UTC").stdin(Stdio::null()).output();
    let output = output.map_err(|source| Error::File { action: "run", path: "git".into(), source })?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(Error::Usage(format!(
            "`git {}` fails:\n{}",
            arguments.join(" "),
            String::from_utf8_lossy(&output.stderr).trim_end()
        ))),
    }
}

fn git_text(clone: &Path, arguments: &[&str]) -> Result<String, Error> {
    git(clone, arguments).map(|output| String::from_utf8_lossy(&output).trim_end().to_owned())
}

impl Repositories {
    fn clone_of(&mut self, path: &PackagePath) -> Result<PathBuf, Error> {
        let repository = path.repository();
        if !self.clones.contains_key(repository) {
            let url = format!("https://{repository}");
            if self.is_verbose {
                note(format_args!("Cloning {url}"));
            }
            let folder = TempDir::new().map_err(Error::writing(&std::env::temp_dir()))?;
            git(folder.path(), &["clone", "--quiet", "--bare", &url, "."])?;
            self.clones.insert(repository.to_owned(), folder);
        }
        Ok(self.clones[repository].path().to_owned())
    }

    /// The releases that the path stands for, oldest first.
    pub fn versions(&mut self, path: &PackagePath) -> Result<Vec<Version>, Error> {
        let tags = git_text(&self.clone_of(path)?, &["for-each-ref", "--format=%(refname)", "refs/tags"])?;
        let versions = tags.lines().filter_map(|tag| tag.strip_prefix("refs/tags/v")?.parse().ok());
        let mut versions: Vec<Version> = versions.filter(|version| path.admits(version)).collect();
        versions.sort();
        Ok(versions)
    }

    /// The last release, or without one the last commit.
    pub fn newest(&mut self, path: &PackagePath) -> Result<Version, Error> {
        if let Some(release) = self.versions(path)?.pop() {
            return Ok(release);
        }
        let log = ["log", "-1", "--no-show-signature", "--date=format-local:%Y%m%d%H%M%S", "--format=0.0.0-%cd+%H"];
        let version = git_text(&self.clone_of(path)?, &log)?.parse().map_err(Error::Usage)?;
        if path.admits(&version) { Ok(version) } else { Err(Error::Usage(format!("{path} has no release"))) }
    }

    pub fn revision(&mut self, Requirement { path, version, hash }: &Requirement) -> Result<Revision, Error> {
        let clone = self.clone_of(path)?;
        let title = format!("{path} {version}");
        let name = match &version.stage {
            Stage::Commit { hash, .. } => format!("{hash}^{{commit}}"),
            Stage::Release => format!("refs/tags/v{version}^{{commit}}"),
        };
        let Some(commit) = git_text(&clone, &["rev-parse", "--verify", &name]).ok().filter(|_| path.admits(version))
        else {
            let known: Vec<_> = self.versions(path)?.iter().map(Version::to_string).collect();
            let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
            let hint = if path.admits(version) { "" } else { "; from 2 on, a major version N is the package PATH@N" };
            return Err(Error::Usage(format!("{path} has no version {version}: its releases are {known}{hint}")));
        };
        if let Some(hash) = hash.as_ref().filter(|&hash| !commit.starts_with(hash)) {
            return Err(Error::Usage(format!("{title} is the commit {commit}, but is required to be {hash}")));
        }
        let text = git_text(&clone, &["cat-file", "blob", &format!("{commit}:{MANIFEST}")]);
        let text = text.map_err(|_| Error::Usage(format!("{title} has no {MANIFEST}")))?;
        let manifest = Manifest::parse(&text, &format!("{MANIFEST} of {title}"))?;
        Ok(Revision { clone, commit, manifest, title })
    }
}

impl Revision {
    /// Writes the files of its package folder to `target`, which is new. All are plain files within it.
    pub fn unpack(&self, target: &Path) -> Result<(), Error> {
        let refuse = |fault: String| Error::Usage(format!("{} {fault}", self.title));
        let package =
            self.manifest.package.as_ref().ok_or_else(|| refuse(format!("has no `package` line in its {MANIFEST}")))?;
        let listing = git(&self.clone, &["ls-tree", "-r", "-z", &format!("{}:lib/{package}", self.commit)]);
        let listing = listing.map_err(|_| refuse(format!("has no folder lib/{package}")))?;
        std::fs::create_dir(target).map_err(Error::writing(target))?;
        for line in listing.split(|&byte| byte == 0) {
            let Some(tab) = line.iter().position(|&byte| byte == b'\t') else { continue };
            let about = String::from_utf8_lossy(&line[..tab]);
            let name = Path::new(OsStr::from_bytes(&line[tab + 1..]));
            let is_plain = |part| matches!(part, Component::Normal(part) if !part.eq_ignore_ascii_case(".git"));
            let blob = match about.split(' ').collect::<Vec<_>>()[..] {
                ["100644" | "100755", "blob", blob] if name.components().all(is_plain) => blob,
                _ => {
                    return Err(refuse(format!("has {}, which is not a plain file within its folder", name.display())));
                }
            };
            let contents = git(&self.clone, &["cat-file", "blob", blob])?;
            let path = target.join(name);
            let folder = path.parent().unwrap_or(target);
            std::fs::create_dir_all(folder)
                .and_then(|()| std::fs::write(&path, contents))
                .map_err(Error::writing(&path))?;
        }
        Ok(())
    }
}
