//! Source files and places in them.

use std::fmt;
use std::ops::Range;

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

    pub fn range(self) -> Range<usize> {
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
        let (line, range) = self.line(span.file, span.start);
        Location { file: self.name(span.file), line: line + 1, column: span.start as usize - range.start + 1 }
    }

    /// The length of the longer of a span's first and last lines.
    pub(crate) fn lines_length(&self, span: Span) -> usize {
        self.line(span.file, span.start).1.len().max(self.line(span.file, span.end).1.len())
    }

    fn line(&self, file: FileId, offset: u32) -> (usize, Range<usize>) {
        let index = self.files.line_index(file.0 as usize, offset as usize).expect(OWN_SPAN);
        (index, self.files.line_range(file.0 as usize, index).expect(OWN_SPAN))
    }
}
