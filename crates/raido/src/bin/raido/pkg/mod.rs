//! `raido pkg`: edits `futhark.pkg`, and fetches the packages that it requires into `lib/`.

mod git;
mod manifest;
mod sync;

use std::io::ErrorKind;
use std::path::Path;

use clap::{Args, Subcommand};
use raido::Error;

use crate::cases::find_programs;
use crate::streams::print;
use git::Repositories;
use manifest::{Manifest, PackagePath, Requirement, Stage, Version};

const MANIFEST: &str = "futhark.pkg";
const LIBRARY: &str = "lib";

#[derive(Args)]
pub struct Pkg {
    #[command(subcommand)]
    action: Action,
    /// Say which repositories are fetched
    #[arg(short, long, global = true)]
    verbose: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Require a package, such as github.com/diku-dk/sorts
    Add {
        path: PackagePath,
        /// The oldest version that will do [default: the newest]
        #[arg(id = "least", value_name = "X.Y.Z")]
        version: Option<Version>,
    },
    /// Stop requiring a package
    Remove { path: PackagePath },
    /// Make lib/ hold the required packages and your own, and delete all else in it
    Sync,
    /// Require the newest version of each package, within its major version
    Upgrade,
    /// List a package's releases
    Versions { path: PackagePath },
    /// Check futhark.pkg, and that what it requires exists
    Check,
    /// Start a package of your own
    Init { path: PackagePath },
    /// Lay out futhark.pkg, and keep its comments
    Fmt,
}

fn read_manifest() -> Result<Manifest, Error> {
    match std::fs::read_to_string(MANIFEST) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => {
            Err(Error::Usage(format!("there is no {MANIFEST} here: `pkg add` or `pkg init` makes one")))
        }
        text => Manifest::parse(&text.map_err(Error::reading(Path::new(MANIFEST)))?, MANIFEST),
    }
}

fn write_manifest(manifest: &Manifest) -> Result<(), Error> {
    let path = Path::new(MANIFEST);
    raido_runtime::replace_file(path, manifest.to_string()).map_err(Error::writing(path))
}

/// The requirement of a version that exists, tied to its commit.
fn pinned(path: PackagePath, version: Version, repositories: &mut Repositories) -> Result<Requirement, Error> {
    let requirement = Requirement { path, version, hash: None };
    let commit = repositories.revision(&requirement)?.commit;
    Ok(Requirement { hash: (requirement.version.stage == Stage::Release).then_some(commit), ..requirement })
}

impl Pkg {
    pub fn execute(self) -> Result<(), Error> {
        let repositories = &mut Repositories::default();
        repositories.is_verbose = self.verbose;
        let exists = Path::new(MANIFEST).exists();
        match self.action {
            Action::Init { .. } if exists => Err(Error::Usage(format!("{MANIFEST} already exists"))),
            Action::Init { path } => {
                let folder = Path::new(LIBRARY).join(path.as_path());
                std::fs::create_dir_all(&folder).map_err(Error::writing(&folder))?;
                write_manifest(&Manifest::of(path))?;
                print(format_args!("Wrote {MANIFEST}. The package's files go in {}.\n", folder.display()))
            }
            Action::Add { path, version } => {
                let mut manifest = if exists { read_manifest()? } else { Manifest::default() };
                let version = version.map_or_else(|| repositories.newest(&path), Ok)?;
                let report = format!("Required {path} {version}. `pkg sync` fetches it.\n");
                manifest.require(pinned(path, version, repositories)?);
                write_manifest(&manifest).and_then(|()| print(report))
            }
            Action::Remove { path } => {
                let mut manifest = read_manifest()?;
                match manifest.remove(&path) {
                    true => write_manifest(&manifest),
                    false => Err(Error::Usage(format!("{MANIFEST} does not require {path}"))),
                }
            }
            Action::Sync => {
                let manifest = read_manifest()?;
                sync::install(&sync::select(&manifest, repositories)?, manifest.package.as_ref())
            }
            Action::Upgrade => upgrade(repositories),
            Action::Versions { path } => {
                repositories.versions(&path)?.iter().try_for_each(|version| print(format_args!("{version}\n")))
            }
            Action::Check => check(repositories),
            Action::Fmt => write_manifest(&read_manifest()?),
        }
    }
}

fn upgrade(repositories: &mut Repositories) -> Result<(), Error> {
    let mut manifest = read_manifest()?;
    let mut report = String::new();
    for Requirement { path, version, .. } in manifest.requirements().cloned().collect::<Vec<_>>() {
        let newest = repositories.newest(&path)?;
        if newest > version {
            report += &format!("Upgraded {path} {version} => {newest}.\n");
            manifest.require(pinned(path, newest, repositories)?);
        }
    }
    if report.is_empty() {
        print("Nothing to upgrade.\n")
    } else {
        write_manifest(&manifest).and_then(|()| print(report))
    }
}

fn check(repositories: &mut Repositories) -> Result<(), Error> {
    let manifest = read_manifest()?;
    for (path, (version, _)) in sync::select(&manifest, repositories)? {
        print(format_args!("{path} {version}\n"))?;
    }
    let Some(package) = &manifest.package else { return Ok(()) };
    let folder = Path::new(LIBRARY).join(package.as_path());
    let mut files = Vec::new();
    find_programs(&folder, &mut files)?;
    if files.is_empty() { Err(Error::Usage(format!("there is no .fut file in {}", folder.display()))) } else { Ok(()) }
}
