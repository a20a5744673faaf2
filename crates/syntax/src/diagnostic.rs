//! Errors and warnings about a program, and their text.

use codespan_reporting::diagnostic as report;
use codespan_reporting::term::termcolor::Buffer;
use codespan_reporting::term::{self, Config};

use crate::{SourceMap, Span};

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

    /// The text for a terminal, which starts `error[category]: ` or `warning[category]: `.
    pub fn render(&self, sources: &SourceMap, colour: bool) -> String {
        let severity = match self.severity {
            Severity::Error => report::Severity::Error,
            Severity::Warning => report::Severity::Warning,
        };
        let labels = self.labels.iter().enumerate().map(|(index, label)| {
            let style = match index {
                0 => report::LabelStyle::Primary,
                _ => report::LabelStyle::Secondary,
            };
            report::Label::new(style, label.span.file.0 as usize, label.span.range()).with_message(&label.text)
        });
        let report = report::Diagnostic::new(severity)
            .with_code(self.category.name())
            .with_message(&self.message)
            .with_labels(labels.collect())
            .with_notes(self.notes.clone());
        let mut buffer = if colour { Buffer::ansi() } else { Buffer::no_color() };
        term::emit(&mut buffer, &Config::default(), &sources.files, &report)
            .expect("labels lie in files of the source map");
        String::from_utf8_lossy(buffer.as_slice()).into_owned()
    }
}
