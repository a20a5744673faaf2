//! The scan across the groups of a [`Form::Chained`] kernel: Merrill and Garland's decoupled look-back.
//!
//! The first link counts the tickets. Each point then has a state, its own total and its running total, a word
//! for each component. A group waits only for earlier tickets, whose holders have started.

use raido_ir::{Monoid, Operand, Var};

use super::array::atoms;
use super::group::NOTICE;
use super::scalar::{from_bits, to_bits};
use super::{Printer, name};
use crate::kernel::Form;

/// The states of a point, which start as zero.
const HAS_OWN_TOTAL: usize = 1;
const HAS_RUNNING_TOTAL: usize = 2;

impl Printer<'_> {
    /// The point of this group.
    pub(super) fn draw_ticket(&mut self, links: Var) -> String {
        self.line("BARRIER;");
        say!(self, "if (lane == 0) *({NOTICE}) = (u32){}({}, (u64)1);", self.atomic_name("add", 64), name(links));
        self.line("BARRIER;");
        self.local("const u32", "ticket", &format!("*({NOTICE})"))
    }

    /// Each thread watches one of the points before, back to the nearest that has its running total.
    pub(super) fn look_back(&mut self, monoid: &Monoid, values: &[Operand], results: &[Var]) {
        let Form::Chained { links } = self.kernel.form else { unreachable!("only a chain scans across groups") };
        let size = self.variant.group_size;
        let point = name(self.kernel.levels[0].index);
        let parts = values.len();
        let link = |point: &str| format!("(volatile GLOBAL u64 *){} + 1 + {point} * {}", name(links), 1 + 2 * parts);
        let types: Vec<_> = values.iter().map(|&value| self.kernel.elem(value)).collect();
        let publish = |printer: &mut Self, state: usize, total: &[String]| {
            for (at, (value, &ty)) in total.iter().zip(&types).enumerate() {
                say!(printer, "({})[{}] = {};", link(&point), 1 + (state - 1) * parts + at, to_bits(ty, value));
            }
            printer.line("FENCE;");
            say!(printer, "{}((GLOBAL u64 *)({}), (u64){state});", printer.atomic_name("max", 64), link(&point));
        };
        self.apart("if (lane == 0)", |printer| publish(printer, HAS_OWN_TOTAL, &atoms(values)));
        let before = self.totals(monoid, results);
        self.even_loop(&format!("for (i64 end = {point}; end > 0; end -= {size})"), |printer| {
            let (mine, window) = (printer.state(monoid), printer.state(monoid));
            printer.barrier();
            say!(printer, "if (lane == 0) *({NOTICE}) = 0;");
            printer.barrier();
            say!(printer, "const i64 watched = end - {size} + lane;");
            printer.apart("if (watched >= 0)", |printer| {
                say!(printer, "volatile GLOBAL u64 *link = {};", link("watched"));
                printer.line("u64 state = 0;");
                printer.line("while (state == 0) state = PEEK64(link);");
                printer.line("FENCE;");
                let read = |(at, &ty)| from_bits(ty, &format!("link[{} + (state - 1) * {parts}]", 1 + at));
                printer.set(&mine, &types.iter().enumerate().map(read).collect::<Vec<_>>());
                say!(
                    printer,
                    "if (state == {HAS_RUNNING_TOTAL}) {}({NOTICE}, (u32)lane + 1);",
                    printer.atomic_name("max", 32)
                );
            });
            printer.barrier();
            say!(printer, "const i32 nearest = (i32)*({NOTICE}) - 1;");
            printer.scope("if (lane < nearest)", |printer| printer.set(&mine, &atoms(&monoid.neutral)));
            printer.exchange(monoid, &mine, &window, false);
            printer.combine(monoid, &before, &window, &before);
            printer.line("if (nearest >= 0) end = 0;");
        });
        self.apart("if (lane == 0)", |printer| {
            let total = printer.state(monoid);
            printer.combine(monoid, &total, &before, &atoms(values));
            publish(printer, HAS_RUNNING_TOTAL, &total);
        });
    }
}
