//! Optimises small programs, and checks both the code that is left and that it gives the same answers.

mod differentiation;
mod fusion;
mod motion;
mod narrowing;
mod simplification;

use raido_eval::{FailureKind, Settings};
use raido_ir::{Op, Program, Scalar, ScalarType, Tensor, parse, verify};
use raido_opt::{Options, optimise};

/// An optimised program.
struct Optimised(Program);

/// Optimises `source`, and compares what it gives before and after on each list of arguments.
#[track_caller]
fn optimised<const ARGS: usize>(source: &str, calls: &[[Tensor; ARGS]]) -> Optimised {
    let before = parse(source).unwrap_or_else(|error| panic!("{error}"));
    verify(&before).unwrap_or_else(|error| panic!("{error}"));
    let mut after = before.clone();
    optimise(&mut after, &Options { verify: true, ..Options::default() }).unwrap_or_else(|error| panic!("{error}"));
    for args in calls {
        let run = |program: &Program| {
            raido_eval::run(program, &program.entries[0], args.to_vec(), &Settings::default())
                .map_err(|error| error.kind)
        };
        let expected = run(&before);
        assert!(matches!(expected, Ok(_) | Err(FailureKind::Check(_))), "{expected:?} on {args:?}");
        assert_eq!(run(&after), expected, "on {args:?} in\n{after}");
    }
    Optimised(after)
}

impl Optimised {
    fn count(&self, wanted: impl Fn(&Op) -> bool) -> usize {
        let mut count = 0;
        for function in &self.0.functions {
            function.body.for_each_stmt(&mut |stmt| count += usize::from(wanted(&stmt.op)));
        }
        count
    }

    /// Asserts how many parallel loops there are, and how many arrays they store.
    #[track_caller]
    fn has_pars(&self, loops: usize, stores: usize) -> &Self {
        let found = (self.count(|op| matches!(op, Op::Par(_))), self.0.to_string().matches(" store").count());
        assert_eq!(found, (loops, stores), "in\n{}", self.0);
        self
    }

    /// Asserts how often some text occurs in the program.
    #[track_caller]
    fn has(&self, times: usize, text: &str) -> &Self {
        assert_eq!(self.0.to_string().matches(text).count(), times, "`{text}` in\n{}", self.0);
        self
    }

    /// Asserts that the first of one text comes before the first of another.
    #[track_caller]
    fn has_in_order(&self, first: &str, second: &str) -> &Self {
        let text = self.0.to_string();
        assert!(text.find(first).is_some_and(|at| Some(at) < text.find(second)), "`{first}`, `{second}` in\n{text}");
        self
    }

    /// Asserts that the program is `expected`, names aside.
    #[track_caller]
    fn is(&self, expected: &str) {
        assert_eq!(self.0.to_string(), parse(expected).unwrap_or_else(|error| panic!("{error}")).to_string());
    }
}

fn scalar(value: impl Into<Scalar>) -> Tensor {
    value.into().into()
}

fn int(value: i64) -> Tensor {
    scalar(value)
}

fn ints(cells: &[i64]) -> Tensor {
    Tensor::from_cells(ScalarType::I64, &cells.iter().map(|&cell| cell.into()).collect::<Vec<_>>())
}

/// An array of small `i64`s without a pattern that would hide a wrong index.
fn sample(shape: &[usize]) -> Tensor {
    let cells: Vec<i64> = (1..=shape.iter().product::<usize>() as i64).map(|at| at * at * 7 % 23).collect();
    ints(&cells).reshaped(shape.to_vec())
}
