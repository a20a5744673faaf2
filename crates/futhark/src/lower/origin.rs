//! The places in the user's source that loops and checks are charged to.
//!
//! A check also names the calls that lead to it. They are known here, and so cost nothing at run
//! time, up to the first function that is shared between several calls.

use raido_ir::{Origin, OriginId};
use raido_syntax::{Name, SourceMap, Span};
use rustc_hash::FxHashMap;

use super::Lowerer;

/// The most calls that an error names.
const MAX_CALLERS: usize = 12;

/// Where the user's source names a function. One of the prelude is charged there for all it does.
#[derive(Clone)]
pub struct Site {
    pub span: Span,
    pub name: Name,
}

/// One call of a function of the user's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CallId(usize);

struct Call {
    /// `None` once other calls share the callee's code.
    span: Option<Span>,
    within: Option<CallId>,
}

#[derive(Default)]
pub struct Origins {
    ids: FxHashMap<(Span, Name, Option<CallId>), OriginId>,
    calls: Vec<Call>,
    /// The call whose callee is being lowered.
    pub current: Option<CallId>,
}

impl Origins {
    /// A call at `span`, from the code being lowered.
    pub fn add_call(&mut self, span: Span) -> CallId {
        self.calls.push(Call { span: Some(span), within: self.current });
        CallId(self.calls.len() - 1)
    }

    /// Notes that `call` is no longer the only way into its callee.
    pub fn share(&mut self, call: CallId) {
        self.calls[call.0].span = None;
    }

    fn intern(&mut self, span: Span, construct: Name, call: Option<CallId>) -> OriginId {
        let next = OriginId(self.ids.len() as u32);
        *self.ids.entry((span, construct, call)).or_insert(next)
    }

    pub fn of_check(&mut self, span: Span) -> OriginId {
        self.intern(span, "".into(), self.current)
    }

    /// The program's table of origins.
    pub fn table(&self, sources: &SourceMap) -> Vec<Origin> {
        let locate = |span| {
            let place = sources.location(span);
            Origin {
                file: place.file.into(),
                line: place.line as u32,
                column: place.column as u32,
                ..Origin::default()
            }
        };
        let mut table = vec![Origin::default(); self.ids.len()];
        for ((span, construct, call), id) in &self.ids {
            let calls = std::iter::successors(*call, |call| self.calls[call.0].within);
            let callers = calls.map_while(|call| self.calls[call.0].span).take(MAX_CALLERS).map(locate).collect();
            table[id.index()] = Origin { construct: construct.to_string(), callers, ..locate(*span) };
        }
        table
    }
}

impl Lowerer<'_> {
    pub(super) fn in_prelude(&self, span: Span) -> bool {
        self.sources.name(span.file).starts_with("/prelude/")
    }

    /// `span` if the user wrote it, and otherwise the place from which the prelude was called.
    pub(super) fn user_span(&self, span: Span) -> Span {
        if self.in_prelude(span) { self.site.span } else { span }
    }

    /// The origin of a loop that `construct` at `span` stands for.
    pub(super) fn origin(&mut self, span: Span, construct: &str) -> OriginId {
        if self.in_prelude(span) { self.site_origin() } else { self.origins.intern(span, construct.into(), None) }
    }

    pub(super) fn site_origin(&mut self) -> OriginId {
        self.origins.intern(self.site.span, self.site.name.clone(), None)
    }

    /// Lowers code that is reached through `call`, or else straight from an entry point.
    pub(super) fn within_call<T>(&mut self, call: Option<CallId>, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.origins.current, call);
        let result = work(self);
        self.origins.current = outer;
        result
    }
}
