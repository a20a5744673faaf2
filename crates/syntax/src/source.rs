//! Source files and places in them.

use std::fmt;

use codespan_reporting::files::{Files, SimpleFiles};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(pub(crate) u32);

/// A range of bytes in one file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// From the start of this span to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span { end: last.end, ..self }
    }

    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Where a span starts, counting from one. Displays as `file:line:column`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location<'a> {
    pub file: &'a str,
    pub line: usize,
    pub column: usize,
}

impl fmt::Display for Location<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// The text of every file of a program. Its methods expect ids and spans of its own files.
#[derive(Debug, Default)]
pub struct SourceMap {
    pub(crate) files: SimpleFiles<String, String>,
}

const OWN_SPAN: &str = "a span lies in a file of its source map";

impl SourceMap {
    /// Adds a file, less its byte-order mark.
    pub fn add(&mut self, name: &str, text: &str) -> FileId {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        FileId(self.files.add(name.to_owned(), text.to_owned()) as u32)
    }

    pub fn name(&self, file: FileId) -> &str {
        self.files.get(file.0 as usize).expect(OWN_SPAN).name()
    }

    pub fn text(&self, file: FileId) -> &str {
        self.files.get(file.0 as usize).expect(OWN_SPAN).source()
    }

    pub fn snippet(&self, span: Span) -> &str {
        &self.text(span.file)[span.range()]
    }

    /// The column counts bytes, so that the cost does not grow with the length of the line.
    pub fn location(&self, span: Span) -> Location<'_> {
        let (file, offset) = (span.file.0 as usize, span.start as usize);
        let line = self.files.line_index(file, offset).expect(OWN_SPAN);
        let line_start = self.files.line_range(file, line).expect(OWN_SPAN).start;
        Location { file: self.name(span.file), line: line + 1, column: offset - line_start + 1 }
    }
}
