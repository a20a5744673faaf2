//! Calling Futhark with arrays.

use std::sync::LazyLock;

use raido::array::{Complex64, f16};
use raido::value::Reader;
use raido::{Argument, Array, DType, Instance, Options, Program, Settings, Source, SourceOptions, Value, arguments, s};

use crate::project::Project;

const TEXT: &str = "
entry scale (factor: f32) (rows: [][]f32) = map (map (* factor)) rows
entry dot [n] (xs: [n]i64) (ys: [n]i64) = i64.sum (map2 (*) xs ys)
entry set (xs: *[]i64) (i: i8) = xs with [i] = -1
entry set_from (xs: *[]i64) (ys: []i64) = let xs[0] = 7 in xs with [1] = ys[0]
entry twice (xs: []i64) = (xs, xs)
entry swap (pair: (bool, f16)) = (pair.1, pair.0)
entry answer = 42u8
";

static PROGRAM: LazyLock<Program> = LazyLock::new(|| Program::compile(TEXT).unwrap());

fn call(entry: &str, arguments: impl IntoIterator<Item: Into<Argument>>) -> Array {
    PROGRAM.call(entry, arguments).unwrap().remove(0)
}

fn cells(array: &Array) -> Vec<i64> {
    array.to_vec().unwrap()
}

fn address(array: &Array) -> usize {
    array.with_bytes(|bytes, _| bytes.as_ptr().addr()).unwrap()
}

#[test]
fn views_expressions_and_numbers_are_arguments() {
    let rows = Array::from([[1f32, 2.0], [3.0, 4.0]]);
    assert_eq!(call("scale", arguments![2, rows.transpose().unwrap()]).to_string(), "[[2.0, 6.0],\n [4.0, 8.0]]");
    assert_eq!(call("scale", arguments![0.5, rows.slice(s![1..]).unwrap()]).to_string(), "[[1.5, 2.0]]");
    assert_eq!(call("scale", arguments![1, Array::zeros(DType::F32, [0, 3]).unwrap()]).shape(), [0, 3]);
    let counting = Array::arange(4).unwrap();
    assert_eq!(cells(&call("dot", [&counting, &counting])), [14]);
    assert_eq!(cells(&call("dot", arguments![&counting + 1, counting.masked_where(false)])), [20]);
    let swapped = PROGRAM.call("swap", arguments![true, 1.5]).unwrap();
    assert_eq!((swapped[0].item().unwrap(), swapped[1].item().unwrap()), (f16::from_f32(1.5), true));
    assert_eq!(call("answer", arguments![]).item::<u8>().unwrap(), 42);
}

#[test]
fn a_consumed_array_is_copied_unless_it_is_donated() {
    let kept = Array::arange(3).unwrap();
    assert_eq!(cells(&call("set", arguments![&kept, 0])), [-1, 1, 2]);
    assert_eq!(cells(&call("set", arguments![kept.slice(s![1..]).unwrap(), 0])), [-1, 2]);
    assert_eq!(cells(&call("set_from", [&kept, &kept])), [7, 0, 2]);
    assert_eq!(cells(&kept), [0, 1, 2]);

    let mut donated = Array::arange(4).unwrap().slice(s![1..]).unwrap();
    let first = address(&donated);
    for index in [0, 2] {
        donated = call("set", arguments![donated, index]);
    }
    assert_eq!((address(&donated), cells(&donated)), (first, vec![-1, 2, -1]));
    assert_eq!(cells(&call("set", arguments![Array::from([5i64, 6]), 1])), [5, -1]);
}

#[test]
fn results_share_no_cells_with_arguments_or_each_other() {
    let given = Array::arange(2).unwrap();
    let results = PROGRAM.call("twice", [&given]).unwrap();
    results[0].assign(9).unwrap();
    assert_eq!([&given, &results[0], &results[1]].map(cells), [[0, 1], [9, 9], [0, 1]]);
}

#[test]
fn bad_arguments_are_errors_that_name_the_parameter() {
    let good = Array::arange(3).unwrap();
    let refuses = |entry: &str, second: Argument, phrases: &[&str]| {
        let message = PROGRAM.call(entry, arguments![&good, second]).unwrap_err().to_string();
        assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{message}");
    };
    refuses("dot", Array::from([1, 2, 3]).into(), &["(ys: ", "takes []i64, but is given [3]i32"]);
    refuses("dot", Array::from([[1i64]]).into(), &["(ys: ", "is given [1][1]i64"]);
    refuses("dot", good.masked_where(good.eq(1)).into(), &["(ys: ", "position 1 is masked"]);
    let donated = PROGRAM.call("set", arguments![good.masked_where(good.eq(2)), 0]).unwrap_err().to_string();
    assert!(donated.contains("(xs: ") && donated.contains("position 2 is masked"), "{donated}");
    refuses("dot", (&good + Array::from([1, 2])).into(), &["(ys: ", "[3] and [2]"]);
    refuses("dot", Array::from([1i64]).into(), &["Error: "]);
    refuses("set", 300.into(), &["(i: i8)", "300 does not fit"]);
    refuses("set", 1.0.into(), &["(i: i8)", "is given f64"]);
    refuses("set", 3.into(), &["out of bounds"]);
    refuses("twice", 0.into(), &["takes 1 value for (xs: []i64), but is given 2"]);
    refuses("thrice", 0.into(), &["no entry point `thrice`"]);
    assert_eq!(cells(&call("dot", [&good, &good])), [5]);
}

#[test]
fn calls_see_whole_assignments_and_do_not_deadlock_with_them() {
    let [left, right] = [(); 2].map(|()| Array::ones(DType::I64, [64]).unwrap());
    std::thread::scope(|scope| {
        for (target, other) in [(&left, &right), (&right, &left)] {
            scope.spawn(move || (0..300).for_each(|_| target.assign(-other).unwrap()));
            scope.spawn(move || (0..300).for_each(|_| assert_eq!(cells(&call("dot", [target, other]))[0].abs(), 64)));
        }
    });
}

#[test]
fn files_import_and_faults_point_at_the_source() {
    let project = Project::with(&[("p.fut", "import \"q\"\ndef main (x: i64) = x + one"), ("q.fut", "def one = 1i64")]);
    assert_eq!(cells(&Program::load(project.path("p.fut")).unwrap().call("main", [2]).unwrap()[0]), [3]);
    let message = Program::compile("def main (x: i64) = x + true").unwrap_err().to_string();
    assert!(message.contains("x + true"), "{message}");
}

#[test]
fn the_evaluator_takes_arrays_too() {
    let source = Source::from_text(TEXT, &SourceOptions::default()).unwrap();
    let options = Options::from_environment().unwrap().plain();
    let program = Program::from(Instance::interpreted(source.program, &options, Settings::default()).unwrap());
    let counting = Array::arange(3).unwrap();
    assert_eq!(cells(&program.call("set_from", [&counting, &counting]).unwrap()[0]), [7, 0, 2]);
}

#[test]
fn futhark_values_convert_both_ways() {
    for text in ["[[1i16, 2i16], [3i16, 4i16]]", "true", "[0.5f16]", "empty([0][2]f64)"] {
        let value = Reader::new(text.as_bytes(), "the test").read(None).unwrap();
        let array = Array::try_from(value.clone()).unwrap();
        assert_eq!(array.shape(), value.shape());
        assert_eq!(Value::try_from(array).unwrap(), value);
    }
    let reversed = Array::from([1u8, 2]).flip(0).unwrap();
    assert_eq!(Value::try_from(reversed).unwrap().to_string(), "[2u8, 1u8]");
    assert!(Value::try_from(Array::from([Complex64::new(0.0, 1.0)])).is_err());
    assert!(Value::try_from(Array::from_options(&[None::<u8>], [1]).unwrap()).is_err());
}

#[test]
fn a_panic_of_the_host_waits_for_the_work_that_borrows_from_it() {
    let (may_end, until_attended) = std::sync::mpsc::channel();
    let has_ended = &std::sync::atomic::AtomicBool::new(false);
    let work = move || {
        until_attended.recv().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(30));
        has_ended.store(true, std::sync::atomic::Ordering::SeqCst);
    };
    let attend = |_: &mut dyn FnMut()| -> Result<(), raido::array::Error> {
        may_end.send(()).unwrap();
        std::panic::resume_unwind(Box::new(()))
    };
    let run = std::panic::AssertUnwindSafe(|| raido::run_interruptibly(attend, || (), work));
    assert!(std::panic::catch_unwind(run).is_err());
    assert!(has_ended.load(std::sync::atomic::Ordering::SeqCst));
}

#[test]
fn another_thread_cancels_a_call_that_is_under_way() {
    let program = Program::compile("def main (n: i64) = loop x = n while x > 0 do x % 7 + 1").unwrap();
    std::thread::scope(|scope| {
        let call = scope.spawn(|| program.call("main", [1]));
        std::thread::sleep(std::time::Duration::from_millis(50));
        program.canceller().unwrap().cancel();
        assert!(call.join().unwrap().unwrap_err().to_string().to_lowercase().contains("cancelled"));
    });
}
