//! The gem's tests and lints.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::folders::{cache, copy, fresh_folder, root, target_folder};
use crate::steps::{Steps, command};
use crate::{gem, rust, tools};

/// The newest version that the gem supports. Debian has the oldest.
const NEWEST: &str = "4.0";

/// A Ruby, and the folder from which it loads an extension that has been built for it.
struct Built {
    name: String,
    ruby: PathBuf,
    extension: PathBuf,
}

impl Built {
    fn usual(steps: &mut Steps) -> Option<Self> {
        Some(Self { name: "Ruby".to_owned(), ruby: "ruby".into(), extension: build(steps)? })
    }

    /// Its build has a target folder of its own.
    fn newest(steps: &mut Steps) -> Option<Self> {
        let (name, target) = (format!("Ruby {NEWEST}"), target_folder().join(format!("ruby-{NEWEST}")));
        let ruby = tools::from_conda_forge(steps, &format!("ruby={NEWEST}"), &target.join("conda"))?.join("ruby");
        let headers = format!("-idirafter '{}'", root().join("ruby/ext/raido/include").display());
        let mut build = command("cargo build --locked --package raido-ruby");
        build.env("RUBY", &ruby).env("CARGO_TARGET_DIR", &target).env("BINDGEN_EXTRA_CLANG_ARGS", headers);
        steps.run(&format!("the extension, for {name}"), &mut build).then_some(())?;
        Some(Self { name, ruby, extension: lay_out(steps, &target.join("debug"))? })
    }

    fn command(&self) -> Command {
        let mut ruby = Command::new(&self.ruby);
        ruby.arg("-I").arg(&self.extension).env("RAIDO_CACHE", cache());
        ruby
    }

    /// Each folder of tests has a process of its own, so that no face can come to depend on another.
    fn test(&self, steps: &mut Steps, settings: &[&str]) {
        for folder in steps.attempt("list the gem's tests", test_folders).unwrap_or_default() {
            let mut tests = self.command();
            tests.arg("ruby/test/run.rb").arg(&folder).envs(settings.iter().map(|name| (name, "1")));
            let settings: String = settings.iter().map(|name| format!(", {name}=1")).collect();
            steps.run(&format!("{} on {}{settings}", folder.display(), self.name), &mut tests);
        }
    }
}

/// Gives a folder from which the Ruby on the path can load a new build of the extension.
pub fn build(steps: &mut Steps) -> Option<PathBuf> {
    rust::build(steps).and_then(|built| lay_out(steps, &built))
}

fn lay_out(steps: &mut Steps, built: &Path) -> Option<PathBuf> {
    let folder = built.join("ruby");
    steps.attempt("copy the extension", || {
        fresh_folder(&folder)?;
        copy(&built.join("libraido_ruby.so"), &folder.join("raido/raido_ruby.so"), &[])
    })?;
    Some(folder)
}

fn test_folders() -> std::io::Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    for entry in fs::read_dir(root().join("ruby/test"))? {
        let entry = entry?;
        folders.extend(entry.file_type()?.is_dir().then(|| Path::new("ruby/test").join(entry.file_name())));
    }
    folders.sort();
    Ok(folders)
}

pub fn test(steps: &mut Steps, full: bool) {
    steps.run_line("rubocop --config ruby/.rubocop.yml --cache false ruby benchmarks/ruby examples");
    // The command's own name differs between installations.
    steps.run_line("ruby -e load(Gem.activate_bin_path('rbs','rbs')) -- -I ruby/sig validate --silent");
    let Some(built) = Built::usual(steps) else { return };
    built.test(steps, if full { &["RAIDO_TEST_FULL"] } else { &[] });
    if full {
        built.test(steps, &["RAIDO_TEST_STRESS"]);
        if let Some(built) = Built::newest(steps) {
            built.test(steps, &[]);
        }
    }
    gem::package(steps);
}
