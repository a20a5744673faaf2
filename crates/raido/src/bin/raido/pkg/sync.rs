//! Chooses the versions to use, and makes `lib/` hold just those.
//!
//! The packages are unpacked in a hidden folder of `lib/`. Only then does anything move, and a move that fails
//! has the earlier ones undone. The project's own package never moves.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use raido::Error;

use super::LIBRARY;
use super::git::{Repositories, Revision};
use super::manifest::{Manifest, PackagePath, Version};

pub type Selection = BTreeMap<PackagePath, (Version, Revision)>;

/// Of each package, the oldest version that meets every requirement: that is, the greatest that is required.
pub fn select(manifest: &Manifest, repositories: &mut Repositories) -> Result<Selection, Error> {
    let (mut chosen, mut seen) = (Selection::new(), BTreeSet::new());
    let mut pending: Vec<_> = manifest.requirements().cloned().collect();
    while let Some(wanted) = pending.pop() {
        let is_own = manifest.package.as_ref() == Some(&wanted.path);
        if is_own || !seen.insert((wanted.path.clone(), wanted.version.clone(), wanted.hash.clone())) {
            continue;
        }
        let revision = repositories.revision(&wanted)?;
        pending.extend(revision.manifest.requirements().cloned());
        if chosen.get(&wanted.path).is_none_or(|(version, _)| *version < wanted.version) {
            chosen.insert(wanted.path, (wanted.version, revision));
        }
    }
    let paths = || chosen.keys().chain(&manifest.package);
    match paths().find_map(|a| paths().find(|&b| a != b && a.as_path().starts_with(b.as_path())).map(|b| (a, b))) {
        Some((inner, outer)) => Err(Error::Usage(format!("the package {inner} would lie within {outer}"))),
        None => Ok(chosen),
    }
}

pub fn install(selection: &Selection, own: Option<&PackagePath>) -> Result<(), Error> {
    let library = Path::new(LIBRARY);
    fs::create_dir_all(library).map_err(Error::writing(library))?;
    let mut stale = Vec::new();
    find_stale(library, own.map(|own| library.join(own.as_path())).as_deref(), &mut stale)
        .map_err(Error::reading(library))?;
    let work = tempfile::Builder::new().prefix(".sync-").tempdir_in(library).map_err(Error::writing(library))?;
    let aside = |(number, path): (usize, PathBuf)| (path, work.path().join(format!("old-{number}")));
    let mut moves: Vec<_> = stale.into_iter().enumerate().map(aside).collect();
    for (number, (path, (_, revision))) in selection.iter().enumerate() {
        let unpacked = work.path().join(format!("new-{number}"));
        revision.unpack(&unpacked)?;
        moves.push((unpacked, library.join(path.as_path())));
    }
    let mut done = Vec::new();
    let Err(error) = moves.iter().try_for_each(|(from, to)| relocate(from, to, &mut done).map_err(Error::writing(to)))
    else {
        return Ok(());
    };
    let undone = done.iter().rev().try_for_each(|change| match *change {
        Change::Made(folder) => fs::remove_dir(folder),
        Change::Moved { from, to } => fs::rename(to, from),
    });
    undone.map_err(|cause| {
        Error::Usage(format!(
            "{error}, nor can that be undone ({cause}): the old files are in {}",
            work.keep().display()
        ))
    })?;
    Err(error)
}

enum Change<'a> {
    Made(&'a Path),
    Moved { from: &'a Path, to: &'a Path },
}

fn relocate<'a>(from: &'a Path, to: &'a Path, done: &mut Vec<Change<'a>>) -> io::Result<()> {
    let missing = to.ancestors().skip(1).take_while(|folder| !folder.exists());
    for folder in missing.collect::<Vec<_>>().into_iter().rev() {
        fs::create_dir(folder)?;
        done.push(Change::Made(folder));
    }
    fs::rename(from, to).map(|()| done.push(Change::Moved { from, to }))
}

/// All that is in `folder`, but for the project's `own` package and the folders that lead to it.
fn find_stale(folder: &Path, own: Option<&Path>, stale: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in folder.read_dir()? {
        let (path, kind) = entry.and_then(|entry| Ok((entry.path(), entry.file_type()?)))?;
        match own.filter(|own| own.starts_with(&path)) {
            None => stale.push(path),
            Some(own) if own == path => {}
            Some(_) if kind.is_dir() => find_stale(&path, own, stale)?,
            // Other packages would be written through the link.
            Some(_) => {
                return Err(io::Error::other(format!("{} is a link or a file, and not a folder", path.display())));
            }
        }
    }
    Ok(())
}
