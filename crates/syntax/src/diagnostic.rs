//! Errors and warnings about a program, and their text.

use codespan_reporting::diagnostic as report;
use codespan_reporting::term::termcolor::Buffer;
use codespan_reporting::term::{self, Config};

use crate::{SourceMap, Span};

/// Lines longer than this, such as those of generated data, are referred to but not shown.
const LONGEST_EXCERPT: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

/// Which rules of the language a diagnostic is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    Syntax,
    Name,
    Type,
    Size,
    Consumption,
    Pattern,
    Module,
}

impl Category {
    pub fn name(self) -> &'static str {
        match self {
            Category::Syntax => "syntax",
            Category::Name => "name",
            Category::Type => "type",
            Category::Size => "size",
            Category::Consumption => "consumption",
            Category::Pattern => "pattern",
            Category::Module => "module",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Label {
    pub span: Span,
    pub text: String,
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub severity: Severity,
    pub category: Category,
    pub message: String,
    /// The place of the fault, then the places that explain it.
    pub labels: Vec<Label>,
    pub notes: Vec<String>,
}

impl Diagnostic {
    pub fn error(category: Category, span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic {
            severity: Severity::Error,
            category,
            message: message.into(),
            labels: vec![Label { span, text: String::new() }],
            notes: Vec::new(),
        }
    }

    pub fn warning(category: Category, span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Warning, ..Diagnostic::error(category, span, message) }
    }

    /// Sets the text under the place of the fault.
    pub fn here(mut self, text: impl Into<String>) -> Diagnostic {
        self.labels[0].text = text.into();
        self
    }

    /// Points at a further place.
    pub fn label(mut self, span: Span, text: impl Into<String>) -> Diagnostic {
        self.labels.push(Label { span, text: text.into() });
        self
    }

    pub fn note(mut self, text: impl Into<String>) -> Diagnostic {
        self.notes.push(text.into());
        self
    }

    /// Adds any number of notes, such as advice that there may not be.
    pub fn notes(mut self, texts: impl IntoIterator<Item = impl Into<String>>) -> Diagnostic {
        self.notes.extend(texts.into_iter().map(Into::into));
        self
    }

    /// The text for a terminal, which starts `error[category]: ` or `warning[category]: `.
    pub fn render(&self, sources: &SourceMap, colour: bool) -> String {
        let severity = match self.severity {
            Severity::Error => report::Severity::Error,
            Severity::Warning => report::Severity::Warning,
        };
        let mut report = report::Diagnostic::new(severity).with_code(self.category.name()).with_message(&self.message);
        for (index, Label { span, text }) in self.labels.iter().enumerate() {
            let style = if index == 0 { report::LabelStyle::Primary } else { report::LabelStyle::Secondary };
            if sources.lines_length(*span) > LONGEST_EXCERPT {
                report.notes.push(format!("at {} {text}", sources.location(*span)).trim_end().to_owned());
            } else {
                report.labels.push(report::Label::new(style, span.file.0 as usize, span.range()).with_message(text));
            }
        }
        report.notes.extend_from_slice(&self.notes);
        let mut buffer = if colour { Buffer::ansi() } else { Buffer::no_color() };
        term::emit(&mut buffer, &Config::default(), &sources.files, &report)
            .expect("labels lie in files of the source map");
        String::from_utf8_lossy(buffer.as_slice()).into_owned()
    }
}
