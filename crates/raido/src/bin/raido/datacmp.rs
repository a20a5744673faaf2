//! `raido datacmp`: lists the differences between two files of values.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use raido::Error;
use raido::value::{Reader, Tolerance};

use crate::streams::{cannot_print, standard_output};

#[derive(Args)]
pub struct Compare {
    /// A file of values, text or binary
    actual: PathBuf,
    /// The values that it should have. Floats may differ as in `raido test`
    expected: PathBuf,
}

impl Compare {
    /// Whether the files agree.
    pub fn execute(self) -> Result<bool, Error> {
        let actual = Reader::open(&self.actual)?.read_all()?;
        let expected = Reader::open(&self.expected)?.read_all()?;
        let counts = (actual.len() != expected.len())
            .then(|| format!("expected {} values, got {}", expected.len(), actual.len()));
        let cells = actual.iter().zip(&expected).zip(1..).flat_map(|((actual, expected), number)| {
            actual
                .differences(expected, Tolerance::Futhark)
                .map(move |difference| format!("value {number}: {difference}"))
        });
        let mut lines = counts.into_iter().chain(cells).peekable();
        let agree = lines.peek().is_none();
        let mut output = standard_output()?;
        lines.try_for_each(|line| writeln!(output, "{line}")).and_then(|()| output.flush()).map_err(cannot_print)?;
        Ok(agree)
    }
}
