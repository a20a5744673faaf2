//! Calls the entry points of `kernels.c`.

use std::collections::HashMap;
use std::sync::LazyLock;

use raido_runtime::{Argument, Array, Compiler, Context, Failure, FailureKind, Library, ResultLayout};

/// The entry points, in their order.
#[derive(Clone, Copy)]
enum Kernel {
    Squares,
    Failing,
    Halves,
    Relay,
    Endless,
    Bottomless,
    Tuned,
    Meet,
    Leak,
}

static KERNELS: LazyLock<Library> = LazyLock::new(|| {
    let code = Compiler::from_environment().unwrap().build(&[include_str!("kernels.c").to_owned()]).unwrap();
    // SAFETY: the kernels keep to `abi.h`.
    unsafe { Library::load(&code) }.unwrap()
});

fn call_with(context: &mut Context, kernel: Kernel, arguments: Vec<Argument>) -> Result<Vec<Array>, Failure> {
    let ranks: &[usize] = match kernel {
        Kernel::Squares => &[1],
        Kernel::Halves => &[1, 1],
        Kernel::Relay | Kernel::Tuned => &[0],
        _ => &[],
    };
    let layouts: Vec<_> = ranks.iter().map(|&rank| ResultLayout { cell_bytes: 8, rank }).collect();
    // SAFETY: every value of these kernels is of `i64`, and each test passes the ranks that they take.
    unsafe { context.call(KERNELS.entry(kernel as usize).unwrap(), arguments, &layouts) }
}

fn call(context: &mut Context, kernel: Kernel, scalars: &[i64]) -> Result<Vec<Vec<i64>>, Failure> {
    let arguments = scalars.iter().map(|&scalar| Argument::Owned(array(Vec::new(), &[scalar]))).collect();
    Ok(call_with(context, kernel, arguments)?.iter().map(cells).collect())
}

fn array(shape: Vec<usize>, cells: &[i64]) -> Array {
    Array::from_bytes(8, shape, &cells.iter().flat_map(|cell| cell.to_le_bytes()).collect::<Vec<_>>()).unwrap()
}

fn cells(array: &Array) -> Vec<i64> {
    array.bytes().as_chunks().0.iter().map(|&cell| i64::from_le_bytes(cell)).collect()
}

fn context(threads: usize) -> Context {
    Context::new(threads, HashMap::new())
}

fn squares(count: i64) -> Vec<Vec<i64>> {
    vec![(0..count).map(|at| at * at).collect()]
}

/// Runs `test` in a forked process, which has no other test's threads or memory traffic.
fn passes_in_a_child(test: impl FnOnce() -> bool) -> bool {
    LazyLock::force(&KERNELS);
    // SAFETY: the child only runs the test and exits; the parent only waits for it.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(100);
            let passed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(test));
            libc::_exit(i32::from(!matches!(passed, Ok(true))));
        }
        let mut status = -1;
        libc::waitpid(child, &mut status, 0) == child && status == 0
    }
}

fn usage() -> libc::rusage {
    // SAFETY: the structure is all integers, and `getrusage` only fills it in.
    unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    }
}

#[test]
fn host_threads_call_at_once_with_any_thread_count() {
    let host = |threads| {
        let mut context = context(threads);
        for count in (0..200).chain([50_000]) {
            assert_eq!(call(&mut context, Kernel::Squares, &[count]), Ok(squares(count)));
        }
        assert_eq!(context.leaked_buffers(), 0);
    };
    std::thread::scope(|scope| [1, 2, 2, 7, 7].map(|threads| scope.spawn(move || host(threads))).len());
}

#[test]
fn the_lowest_failing_chunk_gives_the_error_and_its_memory_is_reclaimed() {
    for threads in [1, 2, 7] {
        let mut context = context(threads);
        // Together these calls take over 30 GB.
        for first in (0..1000).step_by(3) {
            let failure = call(&mut context, Kernel::Failing, &[first]).unwrap_err();
            assert_eq!(failure.kind, FailureKind::Bounds);
            assert_eq!(failure.to_string(), format!("a.fut:1:2: chunk {first} of 1000 is 100% wrong"));
        }
        assert_eq!(call(&mut context, Kernel::Squares, &[9]), Ok(squares(9)));
    }
}

#[test]
fn only_an_unshared_owned_argument_is_updated_in_place() {
    let mut context = context(1);
    let input = array(vec![3], &[1, 2, 3]);
    let address = input.bytes().as_ptr();
    let mut halves = |argument: Argument| {
        let results = call_with(&mut context, Kernel::Halves, vec![argument]).unwrap();
        assert_eq!(results.iter().map(cells).collect::<Vec<_>>(), [vec![2], vec![3, 4]]);
        results[0].bytes().as_ptr()
    };
    assert_ne!(halves(Argument::Borrowed(&input)), address);
    assert_ne!(halves(Argument::Owned(input.clone())), address);
    assert_eq!(halves(Argument::Owned(input)), address);
}

#[test]
fn results_outlive_their_context() {
    let input = array(vec![100_000], &vec![7; 100_000]);
    let second = call_with(&mut context(1), Kernel::Halves, vec![Argument::Borrowed(&input)]).unwrap().remove(1);
    assert_eq!(cells(&second), vec![8; 50_000]);
}

#[test]
fn buffers_that_change_threads_stay_apart_and_do_not_pile_up() {
    assert!(passes_in_a_child(|| {
        let (mut context, before) = (context(2), usage().ru_maxrss);
        for (rounds, bytes) in [(2000, 8), (2000, 1000), (1000, 60_000), (100, 128 << 10), (50, 300_000)] {
            assert_eq!(call(&mut context, Kernel::Relay, &[rounds, bytes]), Ok(vec![vec![16 * rounds]]));
        }
        context.leaked_buffers() == 0 && usage().ru_maxrss - before < 64 << 10
    }));
}

#[test]
fn repeated_calls_fault_no_pages_in() {
    assert!(passes_in_a_child(|| {
        let mut context = context(1);
        let mut faults = || {
            let before = usage().ru_minflt;
            for bytes in [1 << 20, 100_000, 3 << 20] {
                call(&mut context, Kernel::Relay, &[3, bytes]).unwrap();
            }
            usage().ru_minflt - before
        };
        faults();
        (0..5).map(|_| faults()).sum::<i64>() < 10
    }));
}

#[test]
fn impossible_sizes_are_errors() {
    let mut context = context(1);
    let mut message = |count| call(&mut context, Kernel::Squares, &[count]).unwrap_err().to_string();
    assert_eq!(message(-1), "Out of memory: the size of an array overflows");
    assert_eq!(message(1 << 50), "Out of memory: cannot allocate 9007199254740992 bytes");
    assert_eq!(message(i64::MAX / 8), "Out of memory: cannot allocate 9223372036854775800 bytes");
}

#[test]
fn cancelling_ends_one_call() {
    let mut context = context(3);
    let canceller = context.canceller();
    std::thread::spawn(move || {
        std::thread::sleep(std::time::Duration::from_millis(20));
        canceller.cancel();
    });
    assert_eq!(call(&mut context, Kernel::Endless, &[]).unwrap_err().kind, FailureKind::Cancelled);
    assert_eq!(call(&mut context, Kernel::Squares, &[9]), Ok(squares(9)));
}

#[test]
fn endless_recursion_is_an_error_on_every_thread() {
    assert_eq!(call(&mut context(4), Kernel::Bottomless, &[]).unwrap_err().kind, FailureKind::StackExhausted);
}

#[test]
fn tuning_parameters_fall_back() {
    let mut context = Context::new(1, HashMap::from([("set".to_owned(), 37)]));
    assert_eq!(call(&mut context, Kernel::Tuned, &[]), Ok(vec![vec![7]]));
}

#[test]
fn the_pool_starts_again_after_a_fork() {
    let mut context = context(6);
    call(&mut context, Kernel::Meet, &[]).unwrap();
    assert!(passes_in_a_child(|| call(&mut context, Kernel::Meet, &[]).is_ok()));
    call(&mut context, Kernel::Meet, &[]).unwrap();
}

#[test]
fn leaks_are_counted() {
    let mut context = context(1);
    (0..3).for_each(|_| _ = call(&mut context, Kernel::Leak, &[]));
    assert_eq!(context.leaked_buffers(), 3);
}
