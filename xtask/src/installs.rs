//! Installs Raido in each way that the manual gives, away from the checkout, and runs the manual's examples on it.
//!
//! The ways that take a git URL get the last commit, and the packages get the working tree. Each is a release build
//! of its own: in a shared build folder cargo takes one copy of the workspace for another, and may compile nothing.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::folders::{cache, copy, fresh_folder, root};
use crate::steps::{Steps, command, path_with};
use crate::tools::{self, Tool};
use crate::venv::{self, PIP_INSTALL};
use crate::{gem, manual, wheel};

const TOOLS: [Tool; 2] = [("make --version", "make"), ("bundle --version", "bundler")];

const COMMAND_PAGES: [&str; 2] = ["docs/command.md", "docs/c-library.md"];
const GEM_PAGES: [&str; 3] = ["docs/command.md", "docs/ruby.md", "docs/kernels.md"];

/// What belongs to the checkout, and a user does not have. `.cargo/config.toml` sets all but the first.
const WORKSPACE_VARIABLES: [&str; 4] =
    ["CARGO_TARGET_DIR", "RAIDO_CUDA_LIBRARIES", "PYO3_BUILD_EXTENSION_MODULE", "PYO3_NO_PYTHON"];

/// Installs Raido in a folder, and tries it there.
type Way = fn(&mut Steps, &Home) -> Option<()>;

pub fn test(steps: &mut Steps) {
    if !tools::install(steps, &TOOLS) {
        return;
    }
    let ways: [(&str, Way); 6] = [
        ("command", cargo_install),
        ("library", git_dependency),
        ("gem", gem_package),
        ("bundle", gemfile),
        ("wheel", |steps, home| wheel::package(steps).and_then(|wheel| pip_install(steps, home, wheel.into()))),
        ("pip", |steps, home| pip_install(steps, home, format!("git+{}", repository()).into())),
    ];
    for (name, install) in ways {
        let home = Home(env::temp_dir().join(format!("raido-{name}-{}", std::process::id())));
        if steps.attempt("make a folder to install in", || fresh_folder(&home.0)).is_some() {
            install(steps, &home);
            steps.attempt("remove an installation", || fs::remove_dir_all(&home.0));
        }
    }
}

fn repository() -> String {
    format!("file://{}", root().display())
}

/// A folder outside the checkout, for one installation.
struct Home(PathBuf);

impl Home {
    fn programs(&self) -> PathBuf {
        self.0.join("bin")
    }

    fn run(&self, steps: &mut Steps, title: &str, command: &mut Command) -> Option<()> {
        WORKSPACE_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
        steps.run(title, command.current_dir(&self.0).env("RAIDO_CACHE", cache())).then_some(())
    }

    fn try_pages(&self, steps: &mut Steps, pages: &[&str], variables: &[(&'static str, &Path)]) -> Option<()> {
        steps.attempt("find the installed command", || self.programs().join("raido").metadata())?;
        let mut setting = vec![("PATH", path_with(&[&self.programs()]))];
        setting.extend(variables.iter().map(|&(name, value)| (name, value.into())));
        manual::try_pages(steps, pages, &setting, &self.0.join("examples"));
        Some(())
    }
}

fn cargo_install(steps: &mut Steps, home: &Home) -> Option<()> {
    let mut install = command("cargo install --locked raido --root . --git");
    home.run(steps, "cargo install --git", install.arg(repository()))?;
    home.try_pages(steps, &COMMAND_PAGES, &[])
}

/// With no lock file, this gets the newest version of each dependency.
fn git_dependency(steps: &mut Steps, home: &Home) -> Option<()> {
    let package = "[package]\nname = \"survey\"\nedition = \"2024\"\n";
    let manifest = format!("{package}\n[dependencies]\nraido = {{ git = {:?} }}\n", repository());
    steps.attempt("write a crate that depends on Raido", || {
        copy(&root().join("crates/raido/examples/mauna_loa"), &home.0.join("src"), &[])?;
        fs::write(home.0.join("Cargo.toml"), manifest)
    })?;
    home.run(steps, "the crate as a git dependency", &mut command("cargo run --release"))
}

fn gem_package(steps: &mut Steps, home: &Home) -> Option<()> {
    let package = gem::package(steps)?;
    let mut install = command("gem install --local --no-document --bindir");
    home.run(steps, "gem install", install.arg(home.programs()).arg(package).env("GEM_HOME", &home.0))?;
    home.try_pages(steps, &[&GEM_PAGES[..], &["docs/numo.md"]].concat(), &[("GEM_HOME", &home.0)])
}

fn gemfile(steps: &mut Steps, home: &Home) -> Option<()> {
    let gemfile = home.0.join("Gemfile");
    steps.attempt("write a Gemfile", || fs::write(&gemfile, format!("gem \"raido\", git: {:?}\n", root())))?;
    for line in ["bundle config set --local path gems", "bundle install", "bundle binstubs raido"] {
        home.run(steps, line, &mut command(line))?;
    }
    let unchanged = "ruby -rbundler/setup -rraido/numo";
    home.run(steps, unchanged, command(unchanged).arg(root().join("xtask/manual/app.rb")))?;
    home.try_pages(steps, &GEM_PAGES, &[("BUNDLE_GEMFILE", &gemfile), ("RUBYOPT", Path::new("-rbundler/setup"))])
}

fn pip_install(steps: &mut Steps, home: &Home, source: OsString) -> Option<()> {
    let python = venv::create(steps, &home.0, &[])?;
    home.run(steps, &format!("pip install {}", source.display()), venv::module(&python, PIP_INSTALL).arg(&source))?;
    // These have only what the package itself asks for. The other page needs Dask.
    home.try_pages(steps, &["docs/command.md", "docs/python-fuse.md"], &[])?;
    venv::create(steps, &home.0, &["python/tests/requirements.txt"])?;
    home.try_pages(steps, &["docs/python.md"], &[])
}
