//! Tests of the checker through its public interface, with a small prelude of their own.

mod diagnostics;
mod limits;
mod tree;

use std::io;
use std::path::Path;

use raido_syntax::{Diagnostic, SourceMap};
use raido_types::{Input, Program};

const PRELUDE: [(&str, &str); 2] =
    [("intrinsics", include_str!("prelude/intrinsics.fut")), ("prelude", include_str!("prelude/prelude.fut"))];

/// The files that a test program can import.
const LIBRARY: [(&str, &str); 4] = [
    ("lib/shapes.fut", "import \"./../lib/units\"\ndef area (side: i32) = side * side * unit\nentry ignored = 0i32"),
    ("lib/units.fut", "def unit : i32 = 1"),
    ("lib/ping.fut", "import \"pong\""),
    ("lib/pong.fut", "import \"ping\""),
];

fn check_with(text: &str, entry_points: &[String], sources: &mut SourceMap) -> Result<Program, Diagnostic> {
    let load = &mut |path: &Path| match LIBRARY.iter().find(|(name, _)| Path::new(name) == path) {
        Some((_, text)) => Ok(text.to_string()),
        None => Err(io::Error::other("no such file")),
    };
    raido_types::check(Input { path: Path::new("test.fut"), text, prelude: &PRELUDE, load, entry_points }, sources)
}

/// The program, or the text of its error.
fn check(text: &str) -> Result<Program, String> {
    let mut sources = SourceMap::default();
    check_with(text, &[], &mut sources).map_err(|error| error.render(&sources, false))
}

fn accept(text: &str) -> Program {
    check(text).unwrap_or_else(|error| panic!("{error}"))
}
