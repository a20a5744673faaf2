//! The gem's tests and lints.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::gem;
use crate::rust::BUILD_LIBRARIES;
use crate::steps::{Steps, cache, command, fresh_folder, install_missing, root, target_folder, works};

/// The newest version that the gem supports. Debian has the oldest.
const NEWEST: &str = "4.0";

/// A command that works where a tool is installed, and the tool's Debian packages.
const TOOLS: [(&str, &str); 5] = [
    ("ruby -e exit(File.exist?(RbConfig::CONFIG['rubyhdrdir']+'/ruby.h'))", "ruby ruby-dev"),
    ("ruby -e exit(Dir['/usr/lib/{llvm*/lib/,*/,}libclang*.so*'].any?)", "libclang-dev"),
    ("rubocop --version", "rubocop"),
    ("make --version", "make"),
    ("cc --version", "gcc libc6-dev"),
];

pub fn install_tools(steps: &mut Steps) -> bool {
    install_missing(steps, &TOOLS)
}

/// A Ruby, and the folder from which it loads an extension that has been built for it.
struct Built {
    name: String,
    ruby: PathBuf,
    extension: PathBuf,
}

impl Built {
    /// `other` is a Ruby that is not on the path, and the folder that keeps its build apart.
    fn new(steps: &mut Steps, other: Option<(PathBuf, PathBuf)>) -> Option<Self> {
        let line = if other.is_some() { "cargo build --locked --package raido-ruby" } else { BUILD_LIBRARIES };
        let mut build = command(line);
        let (name, (ruby, target)) = match other {
            Some((ruby, target)) => {
                let headers = format!("-idirafter '{}'", root().join("ruby/ext/raido/include").display());
                build.env("RUBY", &ruby).env("CARGO_TARGET_DIR", &target).env("BINDGEN_EXTRA_CLANG_ARGS", headers);
                (format!("Ruby {NEWEST}"), (ruby, target))
            }
            None => ("Ruby".to_owned(), ("ruby".into(), target_folder())),
        };
        steps.run(&format!("{line}, for {name}"), &mut build).then_some(())?;
        let (output, extension) = (target.join("debug"), target.join("debug/ruby"));
        steps.attempt("copy the extension", || {
            fresh_folder(&extension.join("raido"))?;
            fs::copy(output.join("libraido_ruby.so"), extension.join("raido/raido_ruby.so"))
        })?;
        Some(Self { name, ruby, extension })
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
    if !install_tools(steps) {
        return;
    }
    steps.run_line("rubocop --config ruby/.rubocop.yml --cache false ruby benchmarks/ruby examples");
    // The command's own name differs between installations.
    steps.run_line("ruby -e load(Gem.activate_bin_path('rbs','rbs')) -- -I ruby/sig validate --silent");
    let Some(built) = Built::new(steps, None) else { return };
    built.test(steps, if full { &["RAIDO_TEST_FULL"] } else { &[] });
    if full {
        built.test(steps, &["RAIDO_TEST_STRESS"]);
        if let Some(built) = install_newest(steps).and_then(|newest| Built::new(steps, Some(newest))) {
            built.test(steps, &[]);
        }
    }
    if let Some(package) = gem::package(steps).filter(|_| full) {
        gem::try_installing(steps, &package);
    }
}

/// That Ruby, and a target folder for it.
fn install_newest(steps: &mut Steps) -> Option<(PathBuf, PathBuf)> {
    if !works("micromamba --version") {
        println!("\n== SKIPPED the tests on Ruby {NEWEST}: it is installed with micromamba, which is absent");
        return None;
    }
    let folder = target_folder().join(format!("ruby-{NEWEST}"));
    let (prefix, line) = (folder.join("conda"), format!("micromamba create --yes --channel conda-forge ruby={NEWEST}"));
    let ruby = prefix.join("bin/ruby");
    (ruby.exists() || steps.run(&line, command(&line).arg("--prefix").arg(prefix))).then_some((ruby, folder))
}
