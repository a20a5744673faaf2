//! The block interpreter gives the judge's bits and errors, on any number of threads.

#![allow(unsafe_code, reason = "the interpreter takes raw memory")]

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use raido_eval::block::{Argument, Host, Interpreter, Output};
use raido_eval::{Failure, FailureKind, Settings};
use raido_ir::{Math, Prim, Program, Scalar, ScalarType, Tensor};

#[derive(Default)]
struct TestHost {
    extra_threads: usize,
    is_cancelled: bool,
    allocated: AtomicUsize,
    chunks: AtomicU32,
}

// SAFETY: a vector's words stay where they are when it moves, and the threads run every chunk.
unsafe impl Host for TestHost {
    type Buffer = Vec<u64>;

    fn allocate(&self, bytes: usize) -> Option<(Vec<u64>, *mut u8)> {
        self.allocated.fetch_add(bytes, Relaxed);
        let mut words = (bytes < 1 << 30).then(|| vec![u64::MAX; bytes.div_ceil(8)])?;
        let cells = words.as_mut_ptr().cast();
        Some((words, cells))
    }

    fn parallel(&self, chunks: u32, job: &(dyn Fn(usize, u32) -> bool + Sync)) {
        self.chunks.fetch_add(chunks, Relaxed);
        let threads = self.extra_threads + 1;
        std::thread::scope(|scope| {
            for thread in 0..threads {
                scope.spawn(move || (thread as u32..chunks).step_by(threads).all(|chunk| job(thread, chunk)));
            }
        });
    }

    fn is_cancelled(&self) -> bool {
        self.is_cancelled
    }
}

fn parse(text: &str) -> Program {
    let program = raido_ir::parse(text).expect("the text parses");
    raido_ir::verify(&program).expect("the program is valid");
    program
}

fn interpret(program: &Program, entry: usize, args: &[Tensor], host: &TestHost) -> Result<Vec<Tensor>, Failure> {
    let function = program.entries[entry].function;
    let arguments: Vec<_> =
        args.iter().map(|arg| Argument::Borrowed { cells: arg.bytes().as_ptr(), shape: arg.shape() }).collect();
    // SAFETY: the tensors have the parameters' types.
    let outputs = unsafe { Interpreter::new(program, function).run(host, &arguments) }?;
    let tensor = |(output, ty): (Output<Vec<u64>>, raido_ir::Type)| match output {
        Output::Scalar(value) => value.into(),
        Output::Allocated { buffer, shape } => {
            let mut tensor = Tensor::zeroed(ty.elem, shape).expect("the result is small");
            let bytes = buffer.iter().flat_map(|word| word.to_le_bytes());
            tensor.bytes_mut().iter_mut().zip(bytes).for_each(|(slot, byte)| *slot = byte);
            tensor
        }
        Output::Donated { .. } => unreachable!("nothing was donated"),
    };
    Ok(outputs.into_iter().zip(program[function].result_types()).map(tensor).collect())
}

fn judge(program: &Program, entry: usize, args: &[Tensor]) -> Result<Vec<Tensor>, Failure> {
    raido_eval::run(program, &program.entries[entry], args.to_vec(), &Settings::default())
}

/// Labels, and a matrix of multiples of `scale`: whole numbers make float sums exact in any order.
fn arguments(rows: usize, columns: usize, scale: f32) -> Vec<Tensor> {
    let mut random = fastrand::Rng::with_seed((rows * 1000 + columns) as u64);
    let labels: Vec<Scalar> = (0..rows).map(|_| random.i32(-2..=20).into()).collect();
    let cells: Vec<Scalar> = (0..rows * columns).map(|_| (f32::from(random.u8(0..9)) * scale - 4.0).into()).collect();
    vec![
        Tensor::from_cells(ScalarType::I32, &labels),
        Tensor::from_cells(ScalarType::F32, &cells).reshaped(vec![rows, columns]),
    ]
}

/// Sizes that take several steps, and chunks, in either axis.
const LARGE: [(usize, usize); 3] = [(3, 4100), (6200, 2), (300, 41)];

fn agrees_with_the_judge(text: &str, scale: f32, sizes: &[(usize, usize)]) {
    let program = parse(text);
    let (alone, shared) = (TestHost::default(), TestHost { extra_threads: 2, ..TestHost::default() });
    for (at, entry) in program.entries.iter().enumerate() {
        for &(rows, columns) in [(0, 3), (3, 0), (1, 1), (7, 5)].iter().chain(sizes) {
            let case = format!("{} on {rows} x {columns}", entry.name);
            let args = arguments(rows, columns, scale);
            assert!(interpret(&program, at, &args, &shared) == judge(&program, at, &args), "{case}");
            let args = arguments(rows, columns, 0.1);
            assert!(
                interpret(&program, at, &args, &shared) == interpret(&program, at, &args, &alone),
                "bits of {case}"
            );
        }
    }
    assert!(shared.chunks.into_inner() > 0, "some loops are large enough for threads");
}

#[test]
fn general_loops_agree_with_the_judge() {
    let sizes = if std::env::var_os("RAIDO_TEST_FULL").is_some() { &LARGE[..] } else { &[(35, 40), (150, 3)] };
    agrees_with_the_judge(include_str!("../../../codegen/tests/generated/loops.ir"), 1.0, sizes);
}

#[test]
fn nests_keep_the_order_of_serial_monoids_and_of_errors() {
    agrees_with_the_judge(include_str!("nests.ir"), 0.37, &LARGE);
}

/// Awkward values of a type, and some random ones.
fn samples(ty: ScalarType) -> Vec<Scalar> {
    let mut random = fastrand::Rng::with_seed(ty as u64);
    let integers = [0, 1, -1, 3, -7, 33, -128, 1 << 15, 1 << 31, (1 << 53) + (1 << 29) + 1, 1 << 63];
    let floats = [-0.0, 0.5, -2.5, 1e-40, 1e30, f64::NEG_INFINITY, f64::NAN].into_iter().filter(|_| ty.is_float());
    let awkward = integers.map(|value| Scalar::from_int(ty, value)).into_iter();
    let random = (0..3).map(|_| Scalar::from_bits(ty, random.u64(..)));
    awkward.chain(floats.map(|value| Scalar::from_float(ty, value))).chain(random).collect()
}

/// Compares `par i < n -> sink { yield value }`, where `a` and `b` run through all pairs of samples.
fn agrees_on_samples(ty: ScalarType, sink: &str, values: impl Iterator<Item = String>) {
    let samples = samples(ty);
    let firsts: Vec<Scalar> = samples.iter().flat_map(|&sample| vec![sample; samples.len()]).collect();
    let args = [firsts, samples.repeat(samples.len())].map(|cells| Tensor::from_cells(ty, &cells));
    let same = |(a, b): (Scalar, Scalar)| a == b || [a, b].iter().all(|cell| cell.as_float().is_some_and(f64::is_nan));
    for value in values {
        let program = parse(&format!(
            "entry fn main(xs: []{ty}, ys: []{ty}) {{
               yield par i < dim(xs, 0) -> {sink} {{ a = xs[i]; b = ys[i]; yield {value} }}
             }}"
        ));
        let found = interpret(&program, 0, &args, &TestHost::default()).expect("operations are total");
        let expected = judge(&program, 0, &args).expect("operations are total");
        assert!(found[0].cells().zip(expected[0].cells()).all(same), "{sink} {value} on {ty}");
    }
}

#[test]
fn every_operation_has_the_bits_of_apply() {
    for ty in ScalarType::ALL {
        let named = Prim::NAMED.iter().map(|&(prim, name)| (prim, name.to_string()));
        let maths = Math::NAMED.iter().map(|&(function, name)| (Prim::Math(function), name.to_string()));
        let casts = ScalarType::ALL
            .into_iter()
            .flat_map(|to| [(Prim::Convert(to), to.to_string()), (Prim::Bitcast(to), format!("bitcast.{to}"))]);
        let typed =
            named.chain(maths).chain(casts).filter(|(prim, _)| prim.result_type(&vec![ty; prim.arity()]).is_some());
        let calls = typed.flat_map(|(prim, name)| {
            let forms = [&["a"][..], &["a, b", "a, ys[3]", "ys[4], b"], &["a, b, a"]][prim.arity() - 1];
            forms.iter().map(move |operands| format!("{name}({operands})"))
        });
        agrees_on_samples(ty, "store", calls.chain(["select(lt(a, b), a, ys[3])".into()]));
    }
}

#[test]
fn every_reducer_has_the_bits_of_apply() {
    for ty in ScalarType::ALL {
        let neutral = Scalar::from_int(ty, 1);
        for &(prim, name) in Prim::NAMED {
            if prim.is_commutative() && prim.result_type(&[ty, ty]) == Some(ty) {
                agrees_on_samples(ty, "store", [format!("scan(b) serial({neutral}) {name}")].into_iter());
            }
        }
    }
}

#[test]
fn a_nest_allocates_only_its_result() {
    let program = parse(
        "entry fn main(xs: []i32, m: [][]f32) {
           k = dim(m, 1)
           yield par i < dim(m, 0) -> store(k) { yield par j < k -> store { yield add(mul(m[i, j], m[i, j]), f32(xs[i])) } }
         }",
    );
    for (rows, columns) in [(2, 6000), (6000, 2)] {
        let host = TestHost::default();
        interpret(&program, 0, &arguments(rows, columns, 1.0), &host).unwrap();
        assert_eq!(host.allocated.into_inner(), 4 * rows * columns);
    }
}

#[test]
fn donated_arguments_are_updated_in_place() {
    let program = parse(
        "entry fn main(old: []i64, target: []i64) {
           n = dim(old, 0)
           doubled = par i < n -> h = accumulate(target) { emit(h[i], add(old[i], old[i])) }
           yield for i < 2 with a = doubled { yield update(a[i], -1) }
         }",
    );
    let (mut words, host) = (Vec::from_iter(0..5000i64), TestHost::default());
    let (cells, shape) = (words.as_mut_ptr().cast::<u8>(), &[words.len()]);
    let arguments = [Argument::Borrowed { cells, shape }, Argument::Donated { cells, shape }];
    // SAFETY: each cell is read only by the iteration that writes it.
    let outputs = unsafe { Interpreter::new(&program, program.entries[0].function).run(&host, &arguments) }.unwrap();
    assert!(matches!(outputs[..], [Output::Donated { argument: 1 }]));
    assert_eq!(words, Vec::from_iter((0..5000).map(|at| if at < 2 { -1 } else { 2 * at })));
    assert_eq!(host.allocated.into_inner(), 0);
}

#[test]
fn calls_that_cannot_finish_fail() {
    let failure =
        |text: &str, args: &[Tensor], host: TestHost| interpret(&parse(text), 0, args, &host).unwrap_err().kind;
    let endless = "entry fn main() { yield while go = true { yield go } }";
    assert_eq!(failure(endless, &[], TestHost { is_cancelled: true, ..TestHost::default() }), FailureKind::Cancelled);
    assert_eq!(failure(endless, &arguments(1, 1, 1.0), TestHost::default()), FailureKind::Arguments);
    let deep = "fn f(n: i64) -> (i64) { yield add(call f(n), 1) }  entry fn main() { yield call f(0) }";
    assert_eq!(failure(deep, &[], TestHost::default()), FailureKind::StackOverflow);
    for extent in [1i64 << 40, 1 << 62] {
        let large = format!("entry fn main() {{ yield par i < {extent} -> store {{ yield i }} }}");
        assert_eq!(failure(&large, &[], TestHost::default()), FailureKind::OutOfMemory);
    }
}
