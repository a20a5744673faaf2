//! Finds a value that a list of patterns fails to match, by splitting it column by column.

use std::rc::Rc;

use raido_syntax::{Category, Diagnostic, Literal, Name, Primitive, Span};
use rustc_hash::FxHashMap;

use crate::Checked;
use crate::solve::record;
use crate::tree::{Case, Exp, Pattern, PatternKind};
use crate::ty::Type;

/// The rows that one search may visit, since the problem is exponential at worst.
const MAX_STEPS: usize = 5_000_000;

pub(super) fn check_irrefutable(pattern: &Pattern) -> Checked<()> {
    if is_plain(pattern) {
        return Ok(());
    }
    let Some(example) = unmatched(&[pattern], pattern.span)? else { return Ok(()) };
    Err(Diagnostic::error(Category::Pattern, pattern.span, "this pattern can fail to match")
        .here(format!("it does not match `{example}`"))
        .note("only the cases of a `match` may fail"))
}

pub(super) fn check_cases(scrutinee: &Exp, cases: &[Case]) -> Checked<()> {
    let patterns: Vec<&Pattern> = cases.iter().map(|case| &case.pattern).collect();
    let Some(example) = unmatched(&patterns, scrutinee.span)? else { return Ok(()) };
    Err(Diagnostic::error(Category::Pattern, scrutinee.span, "the cases do not cover every value")
        .here(format!("no case matches `{example}`")))
}

/// Whether a pattern has no literal and no constructor.
fn is_plain(pattern: &Pattern) -> bool {
    match &pattern.kind {
        PatternKind::Wildcard | PatternKind::Bind(_) => true,
        PatternKind::Record(fields) => fields.iter().all(|(_, field)| is_plain(field)),
        PatternKind::Literal(_) | PatternKind::Construct(..) => false,
    }
}

fn unmatched(patterns: &[&Pattern], span: Span) -> Checked<Option<String>> {
    let rows = patterns.iter().map(|&pattern| Row::default().push(Some(pattern))).collect();
    let mut search = Search { steps: MAX_STEPS };
    match search.unmatched(rows, 1) {
        Ok(example) => Ok(example.and_then(|mut columns| columns.pop())),
        Err(GaveUp) => Err(Diagnostic::error(Category::Pattern, span, "these cases are too complex to check")
            .note("end them with `case _`, or split the `match`")),
    }
}

/// The patterns that a case has yet to match, first on top. `None` matches anything.
#[derive(Clone, Default)]
struct Row<'a> {
    top: Option<Rc<(Option<&'a Pattern>, Row<'a>)>>,
    /// How many of them can fail.
    tests: usize,
}

impl<'a> Row<'a> {
    fn push(self, pattern: Option<&'a Pattern>) -> Row<'a> {
        let pattern = pattern.filter(|pattern| !is_plain(pattern));
        Row { tests: self.tests + usize::from(pattern.is_some()), top: Some(Rc::new((pattern, self))) }
    }

    fn pop(&self) -> (Option<&'a Pattern>, Row<'a>) {
        self.top.as_deref().cloned().unwrap_or_default()
    }
}

/// One of the forms that a value of some type takes.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Form {
    Record,
    Bool(bool),
    Constructor(Name),
    Number,
}

fn form_of(pattern: &Pattern) -> (Form, Vec<&Pattern>) {
    match &pattern.kind {
        PatternKind::Record(fields) => (Form::Record, fields.iter().map(|(_, field)| field).collect()),
        PatternKind::Construct(name, payload) => (Form::Constructor(name.clone()), payload.iter().collect()),
        PatternKind::Literal(Literal::Bool(value)) => (Form::Bool(*value), Vec::new()),
        _ => (Form::Number, Vec::new()),
    }
}

/// Every form of a type with its number of parts. A number has too many to list.
fn forms_of(ty: &Type) -> Vec<(Form, usize)> {
    match ty.unquantified() {
        Type::Record(fields) => vec![(Form::Record, fields.len())],
        Type::Primitive(Primitive::Bool) => vec![(Form::Bool(false), 0), (Form::Bool(true), 0)],
        Type::Sum(constructors) => {
            constructors.iter().map(|(name, payload)| (Form::Constructor(name.clone()), payload.len())).collect()
        }
        _ => Vec::new(),
    }
}

fn show(form: &Form, ty: &Type, parts: Vec<String>) -> String {
    let mut parts = parts.into_iter();
    match (form, ty.unquantified()) {
        (Form::Record, Type::Record(fields)) => record(fields, " = ", |_, _| parts.next().unwrap_or_default()),
        (Form::Constructor(name), _) => parts.fold(format!("#{name}"), |text, part| {
            let is_compound = part.starts_with('#') && part.contains(' ');
            if is_compound { format!("{text} ({part})") } else { format!("{text} {part}") }
        }),
        (Form::Bool(value), _) => value.to_string(),
        _ => "_".to_owned(),
    }
}

struct GaveUp;

struct Search {
    steps: usize,
}

/// A value for each column, the first column last.
type Example = Vec<String>;

impl Search {
    fn unmatched(&mut self, rows: Vec<Row<'_>>, width: usize) -> Result<Option<Example>, GaveUp> {
        self.steps = self.steps.checked_sub(rows.len() + 1).ok_or(GaveUp)?;
        if rows.is_empty() {
            return Ok(Some(vec!["_".to_owned(); width]));
        }
        if rows.iter().any(|row| row.tests == 0) {
            return Ok(None);
        }
        let mut ty = None;
        let mut general = Vec::new();
        let mut by_form: FxHashMap<Form, Vec<Row<'_>>> = FxHashMap::default();
        for row in rows {
            match row.pop() {
                (None, rest) => general.push(rest),
                (Some(pattern), rest) => {
                    ty = Some(&pattern.ty);
                    let (form, parts) = form_of(pattern);
                    by_form.entry(form).or_default().push(parts.into_iter().map(Some).rfold(rest, Row::push));
                }
            }
        }
        let forms = ty.map(forms_of).unwrap_or_default();
        let absent = forms.iter().find(|(form, _)| !by_form.contains_key(form));
        let Some(ty) = ty.filter(|_| absent.is_none() && !forms.is_empty()) else {
            // Some value is matched by no pattern here but the general ones, so only they matter.
            let head = absent.zip(ty).map(|((form, arity), ty)| show(form, ty, vec!["_".to_owned(); *arity]));
            let example = self.unmatched(general, width - 1)?;
            return Ok(example.map(|rest| [rest, vec![head.unwrap_or("_".to_owned())]].concat()));
        };
        for (form, arity) in forms {
            let mut rows = by_form.remove(&form).unwrap_or_default();
            rows.extend(general.iter().map(|row| (0..arity).fold(row.clone(), |row, _| row.push(None))));
            if let Some(mut example) = self.unmatched(rows, width - 1 + arity)? {
                let parts = example.drain(width - 1..).rev().collect();
                example.push(show(&form, ty, parts));
                return Ok(Some(example));
            }
        }
        Ok(None)
    }
}
