//! Aliases and consumption across the iterations of a loop.
//!
//! The body is analysed once, with a new root for each leaf of the parameter. A leaf is *consuming*
//! if the body consumes it, passes it on to a consuming leaf, or passes it on at all when it has a
//! star. Such a leaf takes its initial value over, and must get memory of its own from each iteration.

use super::value::{Root, Roots, Value};
use super::{Analysis, COPY_HINT, Owner, error, root_variable};
use crate::Checked;
use crate::tree::{Loop, LoopForm};
use crate::ty::Id;

/// One leaf of a loop's parameter.
struct Slot<'a> {
    root: Root,
    initial: &'a Roots,
    /// What the body gives it for the next iteration.
    next: &'a Roots,
    is_consuming: bool,
}

impl Analysis<'_> {
    pub(super) fn repetition(&mut self, repetition: &Loop) -> Checked<Value> {
        let initial = self.exp(&repetition.initial)?;
        let control = match &repetition.form {
            LoopForm::For { bound: exp, .. } | LoopForm::ForIn { array: exp, .. } => Some((self.exp(exp)?, exp)),
            LoopForm::While(_) => None,
        };
        let first_root = self.next_root();
        let array = control.as_ref().map(|(value, _)| value.roots()).unwrap_or_default();
        let ((mut param, next), uses) = self.in_frame("loop", |this| this.iteration(repetition, &array))?;
        let mut slots = self.slots(&param, &initial, &next);
        self.check_next_values(&mut slots, first_root, repetition)?;

        let source = &repetition.initial;
        for is_consuming in [true, false] {
            for slot in slots.iter().filter(|slot| slot.is_consuming == is_consuming) {
                self.check_roots_alive(slot.initial, root_variable(source), source.span)?;
                if is_consuming {
                    self.consume(slot.initial, source, source.span)?;
                }
            }
        }
        for (root, usage) in uses {
            self.check_roots_alive(&[root].into_iter().collect(), Some(usage.variable), usage.span)?;
        }
        if let Some((value, exp)) = &control {
            self.check_alive(value, root_variable(exp), exp.span)?;
        }

        slots.iter().for_each(|slot| self.memory[slot.root.0].owner = Owner::Local);
        let mut results = final_aliases(&slots).into_iter();
        param.for_each_leaf_mut(&mut |roots| *roots = results.next().unwrap_or_default());
        self.drop_private_roots(&mut param, first_root);
        Ok(param)
    }

    /// The value of the parameter, and that of the body.
    fn iteration(&mut self, repetition: &Loop, array: &Roots) -> Checked<(Value, Value)> {
        let solver = self.solver;
        // An annotation without a star says that the loop only observes its parameter.
        let unstarred = |name: Option<Id>| match name.is_some_and(|id| solver[id].is_annotated) {
            true => Owner::Caller,
            false => Owner::Local,
        };
        let param = self.bind_param(&repetition.param, &repetition.param.stars, &unstarred);
        match &repetition.form {
            LoopForm::For { .. } => {}
            LoopForm::ForIn { element, .. } => self.bind(element, &Value::spread(&element.ty, array)),
            LoopForm::While(condition) => {
                // The parameter is the loop's result once the condition fails.
                self.exp(condition)?;
                self.check_alive(&param, repetition.param.as_variable(), repetition.param.span)?;
            }
        }
        Ok((param, self.exp(&repetition.body)?))
    }

    fn slots<'v>(&self, param: &Value, initial: &'v Value, next: &'v Value) -> Vec<Slot<'v>> {
        let roots = param.leaves().into_iter().flat_map(Roots::iter);
        let kept = next.roots();
        let slot = |((root, initial), next): ((Root, _), _)| {
            let memory = &self.memory[root.0];
            let is_consuming = (memory.owner == Owner::Starred && kept.contains(root)) || memory.consumed.is_some();
            Slot { root, initial, next, is_consuming }
        };
        roots.zip(initial.leaves()).zip(next.leaves()).map(slot).collect()
    }

    /// Finds the rest of the consuming slots, and checks what the body gives to each.
    fn check_next_values(&self, slots: &mut [Slot<'_>], first_root: Root, repetition: &Loop) -> Checked<()> {
        let mut pending: Vec<usize> = (0..slots.len()).filter(|&index| slots[index].is_consuming).collect();
        while let Some(index) = pending.pop() {
            let Slot { root, next, .. } = slots[index];
            let name = self.describe(self.memory[root.0].name);
            let fault = |text: &str| {
                let message = format!("the loop consumes {name}, so its next value cannot have aliases");
                error(repetition.body.result().span, message).here(text).note(COPY_HINT)
            };
            let is_borrowed = |root: &Root| {
                *root < first_root || matches!(self.memory[root.0].owner, Owner::Caller | Owner::Global { .. })
            };
            if let Some(borrowed) = next.iter().find(is_borrowed) {
                let fault = fault("it may share memory with a value that the loop does not own");
                return Err(self.blame(fault, borrowed, "is that value"));
            }
            for (other, slot) in slots.iter_mut().enumerate().filter(|(other, _)| *other != index) {
                if slot.next.overlaps(next) {
                    return Err(fault("two parts of this may share memory"));
                }
                if !slot.is_consuming && next.contains(slot.root) {
                    slot.is_consuming = true;
                    pending.push(other);
                }
            }
        }
        Ok(())
    }
}

/// What each slot may alias after any number of iterations.
fn final_aliases(slots: &[Slot<'_>]) -> Vec<Roots> {
    let aliases_of = |slot: &Slot<'_>| {
        let mut aliases = Roots::default();
        let mut pending = vec![slot];
        while let Some(slot) = pending.pop().filter(|_| !slot.is_consuming) {
            let reached = slots.iter().filter(|other| slot.next.contains(other.root) && !aliases.contains(other.root));
            pending.extend(reached.filter(|other| !other.is_consuming));
            aliases.add(slot.next);
            aliases.add(slot.initial);
        }
        aliases
    };
    slots.iter().map(aliases_of).collect()
}
