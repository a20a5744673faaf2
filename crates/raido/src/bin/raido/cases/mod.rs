//! What `raido test` and `raido bench` share: finding programs, choosing their cases, and judging the results.

pub mod block;
pub mod inputs;
pub mod judge;

use std::path::{Path, PathBuf};

use raido::value::Tolerance;
use raido::{Error, Value};

use crate::flags::Backend;
use block::{Case, Spec};

/// Adds the program at `path`, or those in that folder.
pub fn find_programs(path: &Path, files: &mut Vec<PathBuf>) -> Result<(), Error> {
    if !path.metadata().map_err(Error::reading(path))?.is_dir() {
        files.push(path.to_owned());
        return Ok(());
    }
    let entries = path.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries.map_err(Error::reading(path))?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    for entry in entries {
        // Links to folders are not followed, so that the search ends.
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            find_programs(&entry.path(), files)?;
        } else if entry.path().extension().is_some_and(|extension| extension == "fut") {
            files.push(entry.path());
        }
    }
    Ok(())
}

impl Spec {
    /// Each case with each of its entry points.
    pub fn runs(&self) -> impl Iterator<Item = (&Case, &str)> + Clone {
        self.cases.iter().flat_map(|case| case.entries.iter().map(move |entry| (case, entry.as_str())))
    }
}

/// Which tags keep a program or a case from being run.
pub struct Exclusion<'a> {
    /// `notest` or `nobench`.
    pub tool_tag: &'static str,
    /// There is none under the evaluator.
    pub backend: Option<Backend>,
    /// Those that the user has named.
    pub asked: &'a [String],
}

impl Exclusion<'_> {
    /// The first of `tags` that excludes.
    pub fn among<'t>(&self, tags: &'t [String]) -> Option<&'t String> {
        let is_backend = |name| self.backend.is_some_and(|backend| backend.is_called(name));
        tags.iter().find(|&tag| {
            tag == "disable"
                || tag == self.tool_tag
                || tag.strip_prefix("no_").is_some_and(is_backend)
                || self.asked.contains(tag)
        })
    }
}

/// A phrase for each result that is not the one expected.
pub fn differences(results: &[Value], expected: &[Value], tolerance: Tolerance) -> Vec<String> {
    let describe = |((result, expected), number): ((&Value, &Value), usize)| {
        Some(format!("result {number}: {}", result.difference(expected, tolerance)?))
    };
    results.iter().zip(expected).zip(1..).filter_map(describe).collect()
}
