//! The same operations in NumPy 2 and here. `../numpy/cases.py` chooses the cases and gives NumPy's answers.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use raido_array::*;

/// Runs NumPy's side with the Python that `RAIDO_TEST_PYTHON` names. Without that, it may be skipped.
#[expect(clippy::explicit_write, reason = "the test harness would hide `eprintln!`")]
fn run_numpy(task: &str, paths: &[&Path]) -> bool {
    let chosen = std::env::var_os("RAIDO_TEST_PYTHON");
    let python = || Command::new(chosen.as_deref().unwrap_or("python3".as_ref()));
    let probe = python().args(["-c", "import numpy; assert int(numpy.__version__.split('.')[0]) >= 2"]).output();
    if chosen.is_none() && !probe.is_ok_and(|probe| probe.status.success()) {
        writeln!(std::io::stderr(), "SKIPPED: the NumPy test `{task}`, since python3 has no NumPy 2").unwrap();
        return false;
    }
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/numpy/cases.py");
    let output = python().arg(script).arg(task).args(paths).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    true
}

/// The operation that has this name in NumPy.
fn apply(name: &str, a: &Array, b: &Array) -> Expr {
    macro_rules! methods {
        ($arguments:tt: $($method:ident $(= $alias:literal)?),*) => {$(
            if name == stringify!($method) $(|| name == $alias)? {
                return a.$method $arguments.into();
            }
        )*};
    }
    methods!((): floor, ceil, trunc, round, conj = "conjugate", is_nan = "isnan", is_infinite = "isinf",
        is_finite = "isfinite", sign_bit = "signbit", logical_not, abs = "absolute", sign, square, sqrt, cbrt, exp,
        exp2, expm1, log, log2, log10, log1p, sin, cos, tan, asin = "arcsin", acos = "arccos", atan = "arctan", sinh,
        cosh, tanh, asinh = "arcsinh", acosh = "arccosh", atanh = "arctanh", unique);
    methods!((b): eq = "equal", lt = "less", le = "less_equal", minimum, fmax, logical_or, copysign, hypot, fmod,
        next_after = "nextafter", atan2 = "arctan2", log_add_exp = "logaddexp", floor_div = "floor_divide",
        pow = "power");
    methods!((1): sum, prod, cumsum, cumprod, any, all, min, max, mean, var, std, count, argmin, argmax, median);
    methods!((0): sort, argsort);
    match name {
        "negative" => -a,
        "invert" => !a,
        "add" => a + b,
        "add_int" => a + 3,
        "add_float" => a + 0.1,
        "subtract" => a - b,
        "multiply" => a * b,
        "divide" => a / b,
        "remainder" => a % b,
        "bitwise_and" => a & b,
        "bitwise_xor" => a ^ b,
        "left_shift" => a << b,
        "right_shift" => a >> b,
        "power_5" => a.pow(5),
        "matmul" => a.matmul(a.swap_axes(1, 2)).into(),
        _ => panic!("the operation `{name}` is unknown"),
    }
}

/// Whether two cells agree, to a few units in the last place of `dtype` unless they must be exact.
fn agree(ours: Value, theirs: Value, dtype: DType, is_exact: bool) -> bool {
    let (epsilon, least_normal) = match dtype.real() {
        DType::F16 => (f16::EPSILON.into(), f16::MIN_POSITIVE.into()),
        DType::F32 => (f32::EPSILON.into(), f32::MIN_POSITIVE.into()),
        _ => (f64::EPSILON, f64::MIN_POSITIVE),
    };
    let is_close = |a: f64, b: f64, scale: f64| {
        let is_near = !is_exact && b.is_finite() && (a - b).abs() <= 8.0 * epsilon * scale.max(least_normal);
        a == b || a.is_nan() && b.is_nan() || is_near
    };
    match (ours, theirs) {
        (Value::Float(a), Value::Float(b)) => is_close(a, b, b.abs()),
        (Value::Complex(a), Value::Complex(b)) => {
            is_close(a.re, b.re, b.re.hypot(b.im)) && is_close(a.im, b.im, b.re.hypot(b.im))
        }
        _ => ours == theirs,
    }
}

fn difference(ours: Result<Array>, theirs: &Array, is_exact: bool) -> Option<String> {
    let ours = match ours {
        Ok(ours) => ours,
        Err(error) => return Some(error.to_string()),
    };
    let [our_type, their_type] = [&ours, theirs].map(|array| format!("{:?} of {}", array.shape(), array.dtype()));
    if our_type != their_type {
        return Some(format!("{our_type}, but NumPy gives {their_type}"));
    }
    let mut cells = ours.to_values().unwrap().into_iter().zip(theirs.to_values().unwrap()).enumerate();
    let (at, (ours, theirs)) = cells.find(|&(_, (a, b))| !agree(a, b, theirs.dtype(), is_exact))?;
    Some(format!("cell {at} is {ours}, but NumPy gives {theirs}"))
}

#[test]
fn operations_give_what_numpy_gives() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("answers.npz");
    if !run_numpy("answers", &[&path]) {
        return Ok(());
    }
    let arrays = load_npz(path)?;
    let (mut count, mut differences) = (0, Vec::new());
    for (case, theirs) in &arrays {
        let [relation, name, ref operands @ ..] = case.split(' ').collect::<Vec<_>>()[..] else { continue };
        let ours = apply(name, &arrays[operands[0]], &arrays[operands[operands.len() - 1]]);
        let ours = with_tier(Tier::Interpret, || ours.eval());
        differences.extend(difference(ours, theirs, relation == "=").map(|how| format!("{case}: {how}")));
        count += 1;
    }
    assert!(count > 1000 && differences.is_empty(), "of {count} cases, these differ:\n{}", differences.join("\n"));
    Ok(())
}

#[test]
fn archives_go_to_numpy_and_come_back() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let [sent, returned] = ["sent.npz", "returned.npz"].map(|name| folder.path().join(name));
    let cells = Array::arange(24)?.reshape([2, 3, 4])?;
    let cells = cells.masked_where((&cells % 5).eq(1)).eval()?;
    let mut arrays = vec![("scalar é".to_owned(), cells.sum(..).eval()?), ("empty".to_owned(), cells.slice(s![..0])?)];
    for dtype in DType::ALL.into_iter().filter(|&dtype| dtype != DType::BF16) {
        arrays.push((dtype.to_string(), cells.cast(dtype)?));
    }
    for compression in [Compression::None, Compression::Deflate] {
        save_npz(&sent, arrays.clone(), compression)?;
        if !run_numpy("copy", &[&sent, &returned]) {
            break;
        }
        let copies = load_npz(&returned)?;
        for (name, array) in &arrays {
            assert_eq!(difference(Ok(copies[name].clone()), array, true), None, "{name}");
        }
    }
    Ok(())
}
