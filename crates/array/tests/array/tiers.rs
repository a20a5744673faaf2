//! Plans and tiers, and the helpers that run other tests in both tiers.

use std::sync::Arc;

use raido_array::*;

/// Runs a test in the interpreter and then in compiled code.
pub fn in_both_tiers(test: impl Fn() -> Result<()>) {
    for tier in [Tier::Interpret, Tier::Compile] {
        with_tier(tier, &test).unwrap_or_else(|error| panic!("{tier:?}: {error}"));
    }
}

#[track_caller]
pub fn assert_shows(expression: impl Into<Expr>, expected: &str) {
    let text = expression.into().eval().unwrap().to_string();
    assert_eq!(text.split_whitespace().collect::<Vec<_>>().join(" "), expected);
}

#[track_caller]
pub fn assert_refused(expression: impl Into<Expr>, kind: ErrorKind, fragment: &str) {
    let error = expression.into().eval().unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(fragment), "{error:?}");
}

pub fn counting(shape: &[usize]) -> Array {
    Expr::positions(shape).eval().unwrap()
}

/// Floats of many magnitudes, whose sums show any change of order.
pub fn irregular(dtype: DType, shape: &[usize]) -> Array {
    let value = |at: usize| (at as f64 * 1.7).sin() * 1.5f64.powi((at * 7 % 23) as i32);
    Array::from_vec((0..shape.iter().product()).map(value).collect(), shape).unwrap().lazy().cast(dtype).eval().unwrap()
}

pub fn bits(expression: &Expr) -> Vec<u8> {
    expression.eval().unwrap().with_bytes(|bytes, _| bytes.to_vec()).unwrap()
}

#[test]
fn a_formula_has_the_same_bits_eager_fused_interpreted_and_compiled() -> Result<()> {
    let (a, b) = (irregular(DType::F32, &[300, 700]), irregular(DType::F32, &[700]));
    let fused = ((&a * &b + 0.1).sin() / 3.0).sum(..);
    let eager = ((((&a * &b).eval()? + 0.1).eval()?.sin().eval()? / 3.0).eval()?).sum(..);
    let expected = with_tier(Tier::Interpret, || bits(&eager));
    for (tier, threads) in [(Tier::Interpret, 1), (Tier::Interpret, 3), (Tier::Compile, 1), (Tier::Compile, 3)] {
        assert_eq!(with_threads(threads, || with_tier(tier, || bits(&fused))), expected, "{tier:?} on {threads}");
    }
    Ok(())
}

#[test]
fn a_plan_keeps_no_array_alive() {
    in_both_tiers(|| {
        let cells = Arc::new([1.0f64, 2.0]);
        let (first, owner) = (cells.as_ptr().cast_mut().cast(), Box::new(cells.clone()));
        let foreign = Foreign { dtype: DType::F64, first, shape: &[2], strides: &[1], writable: false, owner };
        #[allow(unsafe_code, reason = "borrowing memory")]
        // SAFETY: the owner keeps the cells, and nothing writes them.
        let array = unsafe { Array::from_foreign(foreign) }?;
        assert_eq!((array * 2.0).to_vec::<f64>()?, [2.0, 4.0]);
        assert_eq!(Arc::strong_count(&cells), 1);
        Ok(())
    });
}

#[test]
fn a_repeated_call_sees_new_constants_offsets_strides_masks_and_sharing() {
    in_both_tiers(|| {
        let (a, b) = (counting(&[4, 4]), (counting(&[4, 4]) + 100).eval()?);
        let formula = |x: &Array, y: &Array, scale: i64| (x * scale - y).sum(..).value();
        for round in 0..3 {
            if round == 2 {
                a.set([1, 1], Value::Masked)?;
            }
            for (row, other) in (0..4).flat_map(|row| [(row, &a), (row, &b)]) {
                for x in [a.slice(s![row])?, a.slice(s![.., row])?, a.slice(s![row, ..;-1])?] {
                    let y = other.slice(s![3 - row])?;
                    let pairs = x.to_options::<i64>()?.into_iter().zip(y.to_options::<i64>()?);
                    let expected: i64 = pairs.filter_map(|(x, y)| Some(x? * row - y?)).sum();
                    assert_eq!(formula(&x, &y, row)?, expected.into());
                }
            }
            // The first has one sum, used twice; the second has two that look alike.
            let shared = &a + 1;
            assert_shows((&shared - &shared).max(..), "0");
            assert_shows(((&a + 3) - (&a + 1)).max(..), "2");
            assert_shows(b.floor_div(&b).sum(..), "16");
            assert_refused(a.floor_div(&a).sum(..), ErrorKind::ZeroDivisor, "zero");
        }
        Ok(())
    });
}

#[test]
fn a_repeated_assignment_sees_new_overlaps() {
    in_both_tiers(|| {
        for (from, to) in [(0, 8), (8, 0), (4, 4), (3, 4), (4, 3), (0, 8)] {
            let (cells, mut expected) = (counting(&[16]), Vec::from_iter(0..16));
            cells.slice(s![to..to + 8])?.assign(cells.slice(s![from..from + 8])? * 2)?;
            (0..8).for_each(|at| expected[(to + at) as usize] = (from + at) * 2);
            assert_eq!(cells.to_vec::<i64>()?, expected, "from {from} to {to}");
        }
        // The first of these gives its target a mask, and so changes the sketch.
        let (target, source) = (counting(&[2]), Array::from_options(&[Some(7i64), None], [2])?);
        for target in [&target, &target, &counting(&[2])] {
            target.assign(&source)?;
            assert_shows(target, "[7, _]");
        }
        Ok(())
    });
}

#[test]
#[allow(unsafe_code, reason = "borrowing memory")]
fn nothing_is_touched_beyond_borrowed_cells() {
    const PAGE: usize = 1 << 16;
    // SAFETY: a new mapping, whose middle page alone is opened.
    let page = unsafe {
        let start = libc::mmap(std::ptr::null_mut(), 3 * PAGE, 0, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0);
        assert_eq!(libc::mprotect(start.byte_add(PAGE), PAGE, libc::PROT_READ | libc::PROT_WRITE), 0);
        start.byte_add(PAGE).cast::<u8>()
    };
    in_both_tiers(|| {
        for (dtype, length) in [DType::U8, DType::F32].into_iter().flat_map(|dtype| [3, 17, 101].map(|n| (dtype, n))) {
            for first in [page, page.wrapping_add(PAGE - length * dtype.bytes())] {
                let (shape, owner) = (&[length], Box::new(()));
                // SAFETY: the cells lie in the page, which is never unmapped.
                let cells = unsafe {
                    Array::from_foreign(Foreign { dtype, first, shape, strides: &[1], writable: true, owner })
                }?;
                cells.assign(Expr::positions([length]))?;
                let total = (cells.flip(0)? + cells.lazy().exp().is_nan()).cast(DType::I64).sum(..);
                assert_eq!(total.item(), Ok((length * (length - 1) / 2) as i64));
            }
        }
        Ok(())
    });
}

/// The most memory that this process has held, in bytes.
fn peak_memory() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10
}

#[test]
fn a_fused_expression_allocates_its_result_and_nothing_of_that_size_besides() -> Result<()> {
    if !is_child() {
        passes_alone("tiers::a_fused_expression_allocates_its_result_and_nothing_of_that_size_besides", &[]);
        return Ok(());
    }
    let a = with_tier(Tier::Compile, || Array::ones(DType::F64, [2000, 2000]))?;
    let (before, size) = (peak_memory(), a.len() * size_of::<f64>());
    let formula = (&a * a.transpose()? + a.flip(0)?).abs();
    for (expression, result) in [(formula.sum(..), 0), (formula.max(0), 0), (formula.cumsum(0), size), (formula, size)]
    {
        in_both_tiers(|| expression.eval().map(drop));
        assert!(peak_memory() - before < result + size / 2, "{} more bytes", peak_memory() - before);
    }
    Ok(())
}

/// Runs one test of this binary in a process of its own, where `RAIDO_CHILD` is set.
pub fn passes_alone(test: &str, environment: &[(&str, &std::ffi::OsStr)]) {
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", test]).env("RAIDO_CHILD", "1").env_remove("RAIDO_TIER").envs(environment.iter().copied());
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
}

pub fn is_child() -> bool {
    std::env::var_os("RAIDO_CHILD").is_some()
}

fn heat_up(size: usize) {
    let cells = Array::from(vec![1.0; size]);
    for step in 0..2000 {
        assert_eq!((&cells * step + 0.5).eval().unwrap().get([0]).unwrap(), Value::Float(f64::from(step) + 0.5));
    }
}

#[test]
fn one_plan_serves_every_size_and_scalar_and_is_compiled_once_hot() {
    if !is_child() {
        return passes_alone("tiers::one_plan_serves_every_size_and_scalar_and_is_compiled_once_hot", &[]);
    }
    for size in [5, 100, 3000] {
        heat_up(size);
    }
    wait_for_compiler();
    heat_up(7);
    let Statistics { plans, compiled, failed, .. } = statistics();
    assert_eq!((plans, compiled + failed), (1, 1));
}

#[test]
fn the_environment_sets_the_count_of_threads() {
    if !is_child() {
        let run = |count: &str| {
            passes_alone("tiers::the_environment_sets_the_count_of_threads", &[("RAIDO_THREADS", count.as_ref())]);
        };
        return ["5", "many"].into_iter().for_each(run);
    }
    match std::env::var("RAIDO_THREADS").unwrap().parse::<usize>() {
        Ok(count) => assert_eq!(raido_array::threads(), count),
        Err(_) => assert_refused(Expr::positions([1000]), ErrorKind::Value, "RAIDO_THREADS is `many`"),
    }
}

#[test]
fn everything_runs_without_a_c_compiler() {
    if !is_child() {
        return passes_alone(
            "tiers::everything_runs_without_a_c_compiler",
            &[("RAIDO_CC", "no-such-compiler".as_ref())],
        );
    }
    with_tier(Tier::Compile, || heat_up(10));
    assert_eq!((statistics().compiled, statistics().failed), (0, 1));
}

#[test]
#[allow(unsafe_code, reason = "forking")]
fn a_child_of_fork_compiles_what_its_parent_left_pending() {
    if !is_child() {
        return passes_alone("tiers::a_child_of_fork_compiles_what_its_parent_left_pending", &[]);
    }
    let cells = irregular(DType::F64, &[1 << 18]);
    let expected = bits(&cells.tan().sum(..));
    // SAFETY: the child only uses the engine, and leaves without unwinding.
    unsafe {
        let (child, mut status) = (libc::fork(), 0);
        if child == 0 {
            libc::_exit(i32::from(with_tier(Tier::Compile, || bits(&cells.tan().sum(..))) != expected));
        }
        assert_eq!((libc::waitpid(child, &mut status, 0), status), (child, 0));
    }
}

#[test]
fn exit_abandons_a_pending_compile_and_leaves_no_files() {
    if is_child() {
        heat_up(10);
        let has_started = || std::fs::read_dir(std::env::temp_dir()).unwrap().next().is_some();
        while !has_started() {
            std::thread::yield_now();
        }
        return;
    }
    let [scratch, home] = [(); 2].map(|()| raido_runtime::Compiler::scratch_folder().unwrap());
    // A compiler that does not end while its folder is there, nor for a minute.
    let script = home.path().join("slow");
    let text = "for a; do out=$a; done; for i in $(seq 600); do [ -d \"${out%/*}\" ] || exit 1; sleep 0.1; done; : >\"$0.late\"";
    std::fs::write(&script, text).unwrap();
    let compiler = std::ffi::OsString::from(format!("sh {}", script.display()));
    let environment = [("CC", &*compiler), ("TMPDIR", scratch.path().as_ref()), ("RAIDO_CACHE", home.path().as_ref())];
    passes_alone("tiers::exit_abandons_a_pending_compile_and_leaves_no_files", &environment);
    assert!(!script.with_extension("late").exists() && std::fs::read_dir(scratch.path()).unwrap().next().is_none());
}

#[test]
fn fused_work_is_one_vectorised_loop() -> Result<()> {
    let a = irregular(DType::F64, &[30, 40]).masked_invalid().eval()?;
    let flat = (&a + &a * 2.0).exp().flatten().explain()?;
    let loops: Vec<&str> = flat.lines().filter(|line| line.contains("loop: ")).collect();
    assert!(matches!(loops[..], [only] if only.contains("in chunks") && only.contains("lanes at a time")), "{flat}");
    let reduced = (&a * a.flip(0)).sum(1).explain()?;
    assert!(reduced.contains("lanes at a time") && !reduced.contains("[][]"), "{reduced}");
    Ok(())
}

#[test]
fn a_strided_reduction_is_vectorised_along_its_rows() -> Result<()> {
    let cells = Array::zeros(DType::F64, [100, 2000])?.slice(s![.., ..;2])?;
    for reduction in [cells.sum(..), cells.max(1)] {
        let text = reduction.explain()?;
        let is_inner_vector = |line: &str| line.starts_with("  ") && line.contains("on its own axis");
        assert!(text.lines().any(is_inner_vector), "{text}");
    }
    Ok(())
}

#[test]
fn threads_see_whole_assignments() {
    let (a, b) = (Array::from(vec![0i64; 2000]), Array::from(vec![0i64; 2000]));
    std::thread::scope(|scope| {
        for (target, source) in [(&a, &b), (&b, &a), (&a, &a)] {
            scope.spawn(move || {
                for _ in 0..100 {
                    target.assign(source + 1).unwrap();
                    assert_eq!((target.max(..) - target.min(..)).item::<i64>(), Ok(0));
                }
            });
        }
    });
}

#[test]
fn using_borrowed_cells_is_an_error_and_not_a_deadlock() -> Result<()> {
    let a = Array::from([1, 2]);
    assert_eq!(a.with_cells(|_: &[i32], _| a.assign(0))?.unwrap_err().kind(), ErrorKind::Busy);
    assert_eq!(a.with_cells_mut(|_: &mut [i32]| a.sum(..).eval())?.unwrap_err().kind(), ErrorKind::Busy);
    assert_eq!(a.with_cells(|_: &[i32], _| a.sum(..).item::<i64>())?, Ok(3));
    Ok(())
}

#[test]
fn limits_are_errors() {
    let a = Array::from([1.0]);
    let chain = |length| (0..length).fold(a.lazy(), |sum, _| sum + 1.0);
    assert_shows(chain(390), "[391.0]");
    assert_refused(chain(100_000), ErrorKind::Limit, "evaluate a part");
    assert_shows((0..60).fold(a.lazy(), |sum, _| &sum + &sum).log2(), "[60.0]");
    assert_shows((0..150).fold(a.lazy(), |sum, _| sum.cumsum(0) + 1.0), "[151.0]");
    assert_refused(Array::zeros(DType::U8, [1; 17]), ErrorKind::Limit, "16 axes");
    assert_refused(Array::zeros(DType::U8, [1 << 40, 1 << 40]), ErrorKind::Memory, "overflows");
    assert_refused(Array::zeros(DType::F64, [1 << 62]), ErrorKind::Memory, "overflows");
    in_both_tiers(|| {
        assert_refused(Array::zeros(DType::U8, [1 << 55]), ErrorKind::Memory, "");
        Ok(())
    });
}

#[test]
fn the_deepest_views_fit_on_the_stack() -> Result<()> {
    let a = Array::from([1, 2, 3]);
    let rolled = (0..391).try_fold(a.clone(), |view, _| view.roll(1, 0))?;
    rolled.update(|rolled| rolled * Array::from([10, 1, 1]))?;
    assert_shows(a, "[1, 2, 30]");
    Ok(())
}

#[test]
fn sixteen_axes_that_cannot_be_merged() {
    in_both_tiers(|| {
        let reversed = (counting(&[2; 16]) * Complex64::I).transpose().eval()?;
        assert_eq!(reversed.flatten()?.get([3])?, Value::Complex(Complex64::new(0.0, 49152.0)));
        Ok(())
    });
}

#[test]
fn indices_go_beyond_32_bits() {
    in_both_tiers(|| {
        assert_shows((Expr::positions([3, 1 << 33]) * 2).slice(s![1.., -1]), "[34359738366, 51539607550]");
        Ok(())
    });
}

#[test]
fn sorts_and_products_fail_once_they_are_cancelled() {
    let (list, matrix) = (irregular(DType::F64, &[20_000]), irregular(DType::F64, &[80, 80]));
    let work = || {
        canceller().unwrap().cancel();
        [list.sort(0), list.argsort(0), matrix.matmul(&matrix)].map(|result| result.unwrap_err().to_string())
    };
    let errors = std::thread::scope(|scope| scope.spawn(work).join().unwrap());
    assert!(errors.iter().all(|error| error.to_lowercase().contains("cancelled")), "{errors:?}");
}

#[test]
fn many_short_rows_have_code_for_their_length() -> Result<()> {
    let loops = |rows: usize| {
        let (points, origin) = (irregular(DType::F64, &[rows, 3]), irregular(DType::F64, &[3]));
        (points - origin).square().sum(1).explain().map(|text| text.matches("loop: ").count())
    };
    assert_eq!([loops(10)?, loops(1000)?], [2, 1]);
    Ok(())
}
