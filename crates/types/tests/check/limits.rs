//! Long programs are accepted, and ones that explode are refused.

use raido_syntax::MAX_NESTING;
use raido_types::{Declaration, Exp, ExpKind, STACK_BYTES, Statement};

use crate::{accept, check};

fn on_large_stack(test: impl FnOnce() + Send + 'static) {
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(test).expect("a thread starts");
    thread.join().expect("the test passes");
}

fn numbered(count: usize, line: impl Fn(usize, usize) -> String) -> String {
    (0..count).map(|index| line(index, index + 1) + "\n").collect()
}

/// These run on a test's ordinary stack, so length must not turn into depth.
#[test]
fn long_chains_need_no_stack() {
    const LENGTH: usize = 5000;
    let lets = numbered(LENGTH, |old, new| format!("let n{new} = n{old} + n{old}"));
    accept(&format!("def main (n0: i64) = {lets} in iota n{LENGTH}"));
    accept(&format!("def main (x: i32) = true{}", " && x > 1".repeat(LENGTH)));
    accept(&format!("def main : []f32 = [{}]", "1, 2.5, ".repeat(4 * LENGTH)));
    let definitions = numbered(LENGTH, |old, new| format!("def f{new} x = f{old} x + 1"));
    accept(&format!("def f0 (x: i32) = x\n{definitions}"));
}

#[test]
fn a_chain_of_operators_becomes_a_shallow_tree() {
    fn depth(exp: &Exp) -> usize {
        let deepest = match &exp.kind {
            ExpKind::Apply { arguments, .. } => arguments.iter().map(depth).max(),
            ExpKind::Block(statements, body) => {
                let values = statements.iter().filter_map(|statement| match statement {
                    Statement::Let { value, .. } => Some(value),
                    Statement::Function(_) => None,
                });
                values.chain([&**body]).map(depth).max()
            }
            _ => None,
        };
        1 + deepest.unwrap_or(0)
    }
    on_large_stack(|| {
        for chain in [" |> filter (> 0)", " ++ xs"] {
            let program = accept(&format!("def f (xs: []i32) = xs{}", chain.repeat(1000)));
            let Some(Declaration::Value(definition)) = program.declarations.last() else { panic!("no definition") };
            assert!(depth(&definition.body) < 40);
        }
    });
}

#[test]
fn the_deepest_nesting_fits_the_stated_stack() {
    on_large_stack(|| {
        let depth = MAX_NESTING - 10;
        accept(&format!("def main (x: i32) = {}[]", "if x == 0 then [x] else ".repeat(depth)));
        accept(&format!("def main (xs: []i32) = {}xs", "loop xs for _i < 2 do ".repeat(depth)));
        accept(&format!("{}def x = 1i32{}", "module m = {".repeat(depth), "}".repeat(depth)));
    });
}

#[test]
fn doubling_is_refused() {
    on_large_stack(|| {
        let types = numbered(80, |old, new| format!("type t{new} = (t{old}, t{old})"));
        let functions = numbered(80, |old, new| format!("def f{new} x = f{old} (f{old} x)"));
        let modules = numbered(80, |old, new| format!("module m{new} = {{module a = m{old} module b = m{old}}}"));
        let signatures = numbered(80, |old, new| format!("module type s{new} = {{module a: s{old} module b: s{old}}}"));
        let params = numbered(81, |index, _| format!("a{index}"));
        let pairs = numbered(80, |old, new| format!("let _ = [a{old}, (a{new}, a{new})]"));
        for text in [
            format!("def main (x: i32) = {} in x", "let x = (x, x) ".repeat(80)),
            format!("def id x = x def main (x: i32) = {} x", "id ".repeat(80)),
            format!("def f {params} = {pairs} in [a0, a0]"),
            format!("type t0 = i32\n{types}"),
            format!("def f0 x = (x, x)\n{functions}"),
            format!("module m0 = {{}}\n{modules}"),
            format!("module type s0 = {{type t}}\n{signatures}"),
        ] {
            let error = check(&text).expect_err("the program is refused");
            assert!(error.contains("is too large"), "{error}");
        }
    });
}
