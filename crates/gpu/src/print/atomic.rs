//! Sends values to cells that other threads may be sending to.
//!
//! An operator runs as the hardware's atomic if there is one, as a compare-and-swap loop if it has one component,
//! and otherwise under one of the locks in the status buffer.

use raido_ir::{Monoid, Prim, ScalarType, Var};

use super::Printer;
use super::array::View;
use super::scalar::{c_type, from_bits, to_bits};
use crate::Dialect;
use crate::code::Reach;
use crate::normalise::sole_prim;
use crate::status::{LOCKS, RECORD_WORDS};

impl Printer<'_> {
    /// The function for `add`, `min`, `max`, `and`, `or`, `xor`, `xchg` or `cmpxchg` on words of so many bits.
    pub(super) fn atomic_name(&self, operation: &str, bits: u32) -> String {
        match (self.dialect, operation) {
            (Dialect::OpenCl, _) => format!("{}_{operation}", if bits == 64 { "atom" } else { "atomic" }),
            (Dialect::Cuda, "cmpxchg") => "atomicCAS".into(),
            (Dialect::Cuda, "xchg") => "atomicExch".into(),
            (Dialect::Cuda, _) => format!("atomic{}{}", operation[..1].to_uppercase(), &operation[1..]),
        }
    }

    pub(super) fn emit(&mut self, handle: Var, indices: &[String], values: &[String]) {
        let target = &self.kernel.targets[handle];
        let views: Vec<View> = target.arrays.iter().map(|&array| self.view(array)).collect();
        let cells: Vec<String> = views.iter().map(|view| view.cell(indices)).collect();
        let tests: Vec<String> = views.iter().map(|view| view.contains(indices)).collect();
        let head = if target.reach == Reach::Tested { format!("if ({})", tests.join(" && ")) } else { String::new() };
        match &target.combine {
            None if head.is_empty() => self.set(&cells, values),
            None => self.scope(&head, |printer| printer.set(&cells, values)),
            Some(monoid) => self.scope(&head, |printer| {
                if target.arrays.iter().all(|&array| printer.kernel.storage.is_unshared(array)) {
                    printer.combine(monoid, &cells, &cells, values);
                } else if views.len() > 1 {
                    printer.under_lock(monoid, &views, &cells, values);
                } else if !printer.natively(monoid, &views[0], &cells[0], &values[0]) {
                    printer.by_swapping(monoid, &views[0], &cells[0], values);
                }
            }),
        }
    }

    fn natively(&mut self, monoid: &Monoid, view: &View, cell: &str, value: &str) -> bool {
        let elem = view.elem;
        let is_word = view.elem.is_integer() && view.elem.bytes() >= 4;
        let unsigned = if elem.bytes() == 8 { ScalarType::U64 } else { ScalarType::U32 };
        let (operation, ty) = match sole_prim(monoid) {
            Some(Prim::Add) if is_word => ("add", unsigned),
            Some(Prim::And) if is_word => ("and", unsigned),
            Some(Prim::Or) if is_word => ("or", unsigned),
            Some(Prim::Xor) if is_word => ("xor", unsigned),
            Some(Prim::Min) if is_word => ("min", elem),
            Some(Prim::Max) if is_word => ("max", elem),
            Some(Prim::Add) if self.dialect == Dialect::Cuda && matches!(elem, ScalarType::F32 | ScalarType::F64) => {
                ("add", elem)
            }
            _ => return false,
        };
        say!(
            self,
            "{}(({}{ty} *)&{cell}, ({ty}){value});",
            self.atomic_name(operation, ty.bits()),
            view.space.qualifier()
        );
        true
    }

    /// A narrow cell is swapped as part of the word around it.
    fn by_swapping(&mut self, monoid: &Monoid, view: &View, cell: &str, values: &[String]) {
        let elem = view.elem;
        let space = view.space.qualifier();
        let bits = view.elem.bits().max(32);
        let before = if elem.bytes() < 4 { format!("(size_t)&{cell} & 3") } else { "0".into() };
        say!(self, "const u32 before = {before};");
        say!(self, "{space}u{bits} *word = ({space}u{bits} *)(({space}u8 *)&{cell} - before);");
        let peek = if bits == 64 { "PEEK64" } else { "PEEK" };
        say!(self, "u{bits} expected, seen = {peek}((volatile {space}u{bits} *)word);");
        self.line("do {");
        self.line("expected = seen;");
        let value = [self.local(c_type(elem), "value", &from_bits(elem, "expected >> 8 * before"))];
        self.combine(monoid, &value, &value, values);
        let others = format!("expected & ~((u{bits}){:#x}u << 8 * before)", u64::MAX >> (64 - elem.bits()));
        say!(self, "const u{bits} wanted = ({others}) | {} << 8 * before;", to_bits(elem, &value[0]));
        say!(self, "seen = {}(word, expected, wanted);", self.atomic_name("cmpxchg", bits));
        self.line("} while (seen != expected);");
    }

    /// The lock is released within the branch that took it, so that a warp in lockstep cannot wait for itself.
    fn under_lock(&mut self, monoid: &Monoid, views: &[View], cells: &[String], values: &[String]) {
        let volatile = |(view, cell): (&View, &String)| {
            format!("*(volatile {}{} *)&{cell}", view.space.qualifier(), c_type(view.elem))
        };
        let shaky: Vec<String> = views.iter().zip(cells).map(volatile).collect();
        let number = format!("(size_t)&{} / {} % {LOCKS}", cells[0], views[0].elem.bytes());
        say!(self, "GLOBAL u32 *lock = (GLOBAL u32 *)(status + {RECORD_WORDS}) + {number};");
        self.scope("for (u8 done = 0; !done;)", |printer| {
            printer.scope(&format!("if ({}(lock, 0u, 1u) == 0)", printer.atomic_name("cmpxchg", 32)), |printer| {
                printer.line("FENCE;");
                printer.combine(monoid, &shaky, &shaky, values);
                printer.line("FENCE;");
                say!(printer, "{}(lock, 0u);", printer.atomic_name("xchg", 32));
                printer.line("done = 1;");
            });
        });
    }
}
