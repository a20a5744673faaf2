//! The standard streams, and files of values.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::path::Path;

use raido::value::Reader;
use raido::{Error, Value};
use raido_runtime::Replacement;

/// Prints a line on standard error. Where that is closed, there is nobody left to tell.
pub fn note(line: impl std::fmt::Display) {
    _ = writeln!(io::stderr(), "{line}");
}

pub fn cannot_print(source: io::Error) -> Error {
    Error::writing(Path::new("the standard output"))(source)
}

/// Prints text on standard output.
pub fn print(text: impl std::fmt::Display) -> Result<(), Error> {
    let mut output = io::stdout();
    write!(output, "{text}").and_then(|()| output.flush()).map_err(cannot_print)
}

/// A standard stream without the library's line buffering.
fn unbuffered(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

pub fn standard_output() -> Result<BufWriter<File>, Error> {
    unbuffered(io::stdout()).map(BufWriter::new).map_err(cannot_print)
}

/// `wanted` says what to type, for somebody at a terminal.
pub fn standard_input(wanted: &str) -> Result<Reader<'static>, Error> {
    let input = unbuffered(io::stdin()).map_err(Error::reading(Path::new("the standard input")))?;
    if io::IsTerminal::is_terminal(&input) {
        note(format!("Type {wanted}, and then Ctrl-D."));
    }
    Ok(Reader::from_file(input, "<stdin>"))
}

pub fn write_binary_file<'a>(path: &Path, values: impl IntoIterator<Item = &'a Value>) -> Result<(), Error> {
    let write = |output: &mut BufWriter<File>| values.into_iter().try_for_each(|value| value.write_binary(output));
    Replacement::of(path).and_then(|replacement| replacement.write(write)).map_err(Error::writing(path))
}
