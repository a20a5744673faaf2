//! What a call launches, moves and waits for, and how it fails.

use std::cell::Cell;
use std::sync::Arc;

use raido_device::{Argument, Error, Executable, Host, NoHost, Result, Span, Value};
use raido_ir::ScalarType;
use raido_runtime::FailureKind;

use crate::{cells_of, executable, integer, numbers, opencl, vector};

const DOUBLING: &str = "entry fn main(xs: []f64, steps: i64) {
  last = for step < steps with ys = xs {
    doubled = par i < dim(ys, 0) -> store { yield add(ys[i], ys[i]) }
    yield doubled
  }
  yield last
}";

fn call<const N: usize>(executable: &Executable, arguments: [Argument; N]) -> Result<Vec<Value>> {
    // SAFETY: each test passes the types that its program takes.
    unsafe { executable.call(0, arguments, &mut NoHost) }
}

#[test]
fn data_stays_on_the_device_across_a_loop_and_only_a_read_waits() {
    let Some((device, _turn)) = opencl() else { return };
    let (program, before) = (executable(device, DOUBLING), device.counts());
    let results = call(&program, [Argument::Borrowed(vector(device, &[1.0, -0.5, 3.0])), integer(10)]).unwrap();
    let counts = device.counts() - before;
    assert_eq!((counts.launches, counts.uploads, counts.downloads, counts.status_reads), (10, 1, 0, 0));
    assert!(counts.allocations <= 3, "{counts:?}");
    assert_eq!(numbers(&results[0]), [1024.0, -512.0, 3072.0]);
}

#[test]
fn a_repeated_call_follows_its_words_and_its_cells() {
    let Some((device, _turn)) = opencl() else { return };
    // The second program's extent depends on a cell, so that no call of it is like the last.
    for (extent, lengths) in [("dim(xs, 0)", [3, 3, 3, 3, 3, 3]), ("i64(xs[0])", [1, 1, 1, 2, 2, 1])] {
        let text = format!(
            "entry fn main(words: []i64, xs: []f64) {{
               scale = f64(words[0])
               total = par i < dim(xs, 0) -> reduce commutative(0.0) add {{ yield xs[i] }}
               ys = par i < {extent} -> store {{ yield add(mul(xs[i], scale), total) }}
               yield ys
             }}"
        );
        let (program, calls) =
            (executable(device, &text), [(2, 1.0), (2, 1.0), (2, 1.5), (2, 2.0), (3, 2.0), (2, 1.0)]);
        for ((scale, first), length) in calls.into_iter().zip(lengths) {
            let xs = [first, 10.0, 100.0];
            let spans = [Span::whole(cells_of(device, xs), ScalarType::F64, false)];
            // SAFETY: the program takes one word and one such vector.
            let results = unsafe { program.call_flat(&[scale], &spans, &mut NoHost) }.unwrap();
            assert_eq!(numbers(&results[0]), xs.map(|x| x * scale as f64 + first + 110.0)[..length]);
        }
    }
}

#[test]
fn only_a_donated_array_is_updated_in_place() {
    let Some((device, _turn)) = opencl() else { return };
    let (program, array) =
        (executable(device, "entry fn main(xs: []f64) { yield update(xs[1], 9.0) }"), vector(device, &[1.0, 2.0]));
    let copied = call(&program, [Argument::Borrowed(array.clone())]).unwrap();
    assert_eq!((numbers(&copied[0]), numbers(&array)), (vec![1.0, 9.0], vec![1.0, 2.0]));

    let updated = call(&program, [Argument::Donated(array.clone())]).unwrap();
    assert!(
        matches!((&updated[0], &array), (Value::Array(new), Value::Array(old)) if Arc::ptr_eq(&new.cells, &old.cells))
    );
    assert_eq!(numbers(&array), [1.0, 9.0]);
}

#[test]
fn a_kernels_first_failed_check_comes_back_with_its_place() {
    let Some((device, _turn)) = opencl() else { return };
    let text = r#"entry fn main(count: i64) {
      squares = par i < count -> store {
        check bounds(lt(i, 700), "index ", i) @"squares.fut":3:14
        yield f64(mul(i, i))
      }
      yield squares
    }"#;
    let program = executable(device, text);
    let Err(Error::Failed(failure)) = call(&program, [integer(5000)]) else { panic!("the check does not fail") };
    assert_eq!((failure.kind, failure.to_string().as_str()), (FailureKind::Bounds, "squares.fut:3:14: index 700"));
    assert_eq!(numbers(&call(&program, [integer(3)]).unwrap()[0]), [0.0, 1.0, 4.0]);
}

#[test]
fn a_loop_is_cancelled_between_launches() {
    struct Impatient(Cell<u32>);
    impl Host for Impatient {
        fn call(&mut self, entry: usize, arguments: Vec<raido_runtime::Argument>) -> Result<Vec<raido_runtime::Array>> {
            NoHost.call(entry, arguments)
        }

        fn is_cancelled(&self) -> bool {
            self.0.replace(self.0.get() + 1) == 1000
        }
    }
    let Some((device, _turn)) = opencl() else { return };
    let (arguments, before) = ([Argument::Borrowed(vector(device, &[0.0])), integer(i64::MAX)], device.counts());
    // SAFETY: those are the program's types.
    let outcome = unsafe { executable(device, DOUBLING).call(0, arguments, &mut Impatient(Cell::new(0))) };
    assert!(matches!(outcome, Err(Error::Failed(failure)) if failure.kind == FailureKind::Cancelled));
    assert_eq!((device.counts() - before).launches, 1000);
    assert_eq!(device.pool_figures().unwrap().used_bytes, 0);
}

#[test]
fn a_program_may_be_dropped_while_its_launches_are_queued() {
    let Some((device, _turn)) = opencl() else { return };
    let doubled =
        |steps| call(&executable(device, DOUBLING), [Argument::Borrowed(vector(device, &[1.0])), integer(steps)]);
    let results = [3, 4, 5].map(|steps| doubled(steps).unwrap().remove(0));
    assert_eq!(results.each_ref().map(numbers), [[8.0], [16.0], [32.0]]);
}
