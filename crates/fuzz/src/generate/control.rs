//! Productions of any type: bindings, branches, matches, loops, calls and assertions.

use super::{Generator, Production, Variable};
use crate::expr::{END_OF_DEFINITION, ENTRY_NAME, Expr};
use crate::types::{Size, Ty};

pub(super) const PRODUCTIONS: &[(usize, Production)] = &[
    (10, Generator::binding),
    (6, Generator::branch),
    (1, Generator::matching),
    (4, Generator::for_loop),
    (1, Generator::for_in_loop),
    (2, Generator::while_loop),
    (2, Generator::call),
    (4, Generator::resized),
    (2, Generator::assertion),
];

impl Generator {
    /// Binds `value` for `body`.
    pub(super) fn bound(&mut self, value: Expr, body: impl FnOnce(&mut Self) -> Expr) -> Expr {
        let x = self.variable(&value.ty);
        let body = self.using(&[&x], body);
        Expr::new(&body.ty.clone(), format!("(let ${x} = ? in ?)"), [value, body])
    }

    fn binding(&mut self, ty: &Ty) -> Option<Expr> {
        let bound = if self.chance(35) { ty.clone() } else { self.any_type(2) };
        let value = self.expr(&bound);
        self.depth += usize::from(self.chance(50));
        Some(self.bound(value, |generator| generator.expr(ty)))
    }

    fn branch(&mut self, ty: &Ty) -> Option<Expr> {
        Some(Expr::new(ty, "(if ? then ? else ?)", [self.shallow(2, &Ty::BOOL), self.expr(ty), self.expr(ty)]))
    }

    fn matching(&mut self, ty: &Ty) -> Option<Expr> {
        if self.chance(30) {
            let parts = [self.shallow(1, &Ty::INDEX), self.expr(ty), self.expr(ty), self.expr(ty)];
            return Some(Expr::new(ty, "(match ? % 4 case 0 -> ? case 2 -> ? case _ -> ?)", parts));
        }
        let payloads: Vec<Ty> = (0..self.rng.usize(1..=2)).map(|_| self.any_type(1)).collect();
        let mut template = String::from("(match ? case #c0 -> ?");
        let mut parts = vec![self.expr(&Ty::Sum(payloads.clone())), self.expr(ty)];
        for (payload, at) in payloads.iter().zip(1..) {
            let x = self.variable(payload);
            template += &format!(" case #c{at} ${x} -> ?");
            parts.push(self.using(&[&x], |generator| generator.expr(ty)));
        }
        Some(Expr::new(ty, template + ")", parts))
    }

    /// The state of a loop that gives a `ty`, and the projection that takes that from it.
    fn state(&mut self, ty: &Ty) -> (Variable, &'static str) {
        let other = if self.chance(50) { ty.clone() } else { self.any_type(1) };
        if self.chance(30) {
            (self.variable(&Ty::tuple(vec![ty.clone(), other])), ".0")
        } else {
            (self.variable(ty), "")
        }
    }

    fn for_loop(&mut self, ty: &Ty) -> Option<Expr> {
        self.spend_loop()?;
        let (state, projection) = self.state(ty);
        let mut parts = vec![self.expr(&state.ty)];
        let (size, i, bound) = match self.elem() {
            elem if self.chance(50) => {
                let counter = if elem.is_signed() { Ty::Scalar(elem) } else { Ty::INDEX };
                parts.push(self.shallow(1, &counter));
                (Size::constant(6), self.variable(&counter), "? %% 6".into())
            }
            _ => {
                let (size, i) = self.triangle().filter(|_| !self.smooth && self.chance(30)).unwrap_or_else(|| {
                    let size = if self.smooth { Size::parameter(2) } else { self.size() };
                    (size.clone(), self.index_below(&size))
                });
                (size.clone(), i, size.expr().template)
            }
        };
        parts.push(
            self.repeated(&size, &[&i], |generator| generator.using(&[&state], |generator| generator.expr(&state.ty))),
        );
        Some(Expr::new(ty, format!("(loop {} = ? for ${i} < {bound} do ?){projection}", state.binder()), parts))
    }

    fn for_in_loop(&mut self, ty: &Ty) -> Option<Expr> {
        self.spend_loop()?;
        let (size, state) = (self.size(), self.variable(ty));
        let (initial, source) = (self.expr(ty), self.source(&size));
        let x = self.variable(&source.ty.parts()[0]);
        let body = self.repeated(&size, &[&state, &x], |generator| generator.expr(ty));
        Some(Expr::new(ty, format!("(loop {} = ? for ${x} in ? do ?)", state.binder()), [initial, source, body]))
    }

    fn while_loop(&mut self, ty: &Ty) -> Option<Expr> {
        self.spend_loop()?;
        let ((state, projection), count) = (self.state(ty), self.variable(&Ty::INDEX));
        let initial = self.expr(&state.ty);
        let (condition, body) = self.repeated(&Size::constant(5), &[&count, &state], |generator| {
            (generator.shallow(2, &Ty::BOOL), generator.expr(&state.ty))
        });
        let head = format!("loop ({}, ${count}) = (?, 0i64)", state.binder());
        let template = format!("({head} while {count} < 5 && ? do (?, {count} + 1)).0{projection}");
        Some(Expr::new(ty, template, [initial, condition, body]))
    }

    /// Defines a top-level function, and calls it.
    fn call(&mut self, ty: &Ty) -> Option<Expr> {
        let types = [ty.clone(), self.any_type(1)];
        let is_local = |ty: &Ty| matches!(ty, Ty::Array(size, _) if size.value([0; 3]).is_none());
        if types.iter().any(|ty| ty.contains(&is_local)) {
            return None;
        }
        let [x, y] = types.map(|ty| self.variable(&ty));
        let outer = (std::mem::take(&mut self.scope), self.params.take());
        let body = self.using(&[&y, &x], |generator| generator.expr(ty));
        (self.scope, self.params) = outer;
        let (f, attribute) = (self.variable(ty), self.pick(&["", "#[noinline] ", "#[noinline] ", "#[inline] "]));
        let head =
            format!("{attribute}def {ENTRY_NAME}${f} (n: i64) (m: i64) (k: i64) {} {} : {ty}", x.binder(), y.binder());
        let template = format!("{head} = ?{END_OF_DEFINITION}({ENTRY_NAME}{f} n m k ? ?)");
        Some(Expr::new(ty, template, [body, self.expr(&x.ty), self.expr(&y.ty)]))
    }

    fn assertion(&mut self, ty: &Ty) -> Option<Expr> {
        let condition = |generator: &mut Self| generator.shallow(1, &Ty::INDEX);
        self.may_fail.then(|| Expr::new(ty, "(assert (? % 32 != 19) ?)", [condition(self), self.expr(ty)]))
    }
}
