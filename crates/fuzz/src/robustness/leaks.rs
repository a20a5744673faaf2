//! Repeats calls of the Rust API, failing ones too, and checks that the process does not grow.

use std::ops::Range;

use raido::array::{Tier, with_tier};
use raido::{Array, DType, Error, Expr, Program, arguments, s};

const PROGRAM: &str = "entry pick (xs: []f64) (i: i64) = map (+ (scan (+) 0 xs)[i]) xs";

/// Well under one allocation for each call.
const SLACK_BYTES: usize = 32 << 10;

/// Twice the plans that their table keeps.
const FORMULAS: usize = 1100;

/// What the process holds.
#[derive(Debug, Default)]
struct Holdings {
    heap_bytes: usize,
    mapped_pages: usize,
    mappings: usize,
    descriptors: usize,
}

impl Holdings {
    #[allow(unsafe_code, reason = "only the C library knows how much of its heap is in use")]
    fn now() -> Self {
        let about = |name: &str| std::fs::read_to_string(format!("/proc/self/{name}")).unwrap_or_default();
        // SAFETY: it has no preconditions.
        let heap = unsafe { libc::mallinfo2() };
        Self {
            heap_bytes: heap.uordblks + heap.hblkhd,
            mapped_pages: about("statm").split(' ').next().and_then(|pages| pages.parse().ok()).unwrap_or(0),
            mappings: about("maps").lines().count(),
            descriptors: std::fs::read_dir("/proc/self/fd").map_or(0, Iterator::count),
        }
    }

    /// The most that is held during some calls. Tables and lists of spare buffers fill up and are emptied.
    fn peak(calls: Range<usize>, call: impl Fn(usize)) -> Self {
        let (mut peak, period) = (Self::default(), (calls.len() / 100).max(1));
        for number in calls {
            call(number);
            if number.is_multiple_of(period) {
                let now = Self::now();
                peak = if now.heap_bytes > peak.heap_bytes { now } else { Self { heap_bytes: peak.heap_bytes, ..now } };
            }
        }
        peak
    }

    /// Where two emptyings of a table fall decides its peak, within a half.
    /// The runtime maps its large blocks a gigabyte at a time, and the C library its threads' heaps by 64 MiB.
    fn has_grown_from(&self, before: &Self) -> bool {
        self.heap_bytes > before.heap_bytes + before.heap_bytes / 2 + SLACK_BYTES
            || self.mapped_pages > before.mapped_pages + (1 << 17)
            || self.mappings > before.mappings + 8
            || self.descriptors > before.descriptors
    }
}

/// Whether nothing leaks. Each kind of work gets a share of `calls` that suits its cost.
pub(super) fn check(calls: usize) -> Result<bool, Error> {
    let (program, cells, zeros) = (Program::compile(PROGRAM)?, Array::linspace(0.0, 1.0, 1000)?, Array::from([0, 0]));
    let large = Array::zeros(DType::F64, [20_000])?;
    let arrays = |call: usize| {
        let part = cells.slice(s![..2 + call % 97]);
        assert!((Expr::from(part) * call as f64).sum(..).eval().is_ok());
        assert!((&zeros % &zeros).eval().is_err() && cells.reshape([1001 + call]).is_err());
    };
    let futhark = |call: usize| {
        let xs = if call.is_multiple_of(101) { &large } else { &cells };
        let is_within = call.is_multiple_of(2);
        assert_eq!(program.call("pick", arguments![xs, if is_within { 3 } else { -1 }]).is_ok(), is_within);
    };
    let formulas = |call: usize| {
        let step = |expr: Expr, bit: u32| if call >> bit & 1 == 0 { expr.abs() } else { -expr };
        assert!((0..16).fold(cells.lazy(), step).eval().is_ok());
    };
    let loads = |_| assert!(Program::compile(PROGRAM).is_ok() && Program::compile("def").is_err());
    let verdicts = [
        with_tier(Tier::Interpret, || is_steady("interpreted arrays", 200, calls, arrays)),
        with_tier(Tier::Compile, || is_steady("compiled arrays", 200, calls, arrays)),
        is_steady("loaded programs", 1, 3 + calls / 10_000, loads),
        is_steady("Futhark calls", 2000, calls, futhark),
        with_tier(Tier::Interpret, || is_steady("new formulas", FORMULAS, FORMULAS + calls / 50, formulas)),
    ];
    Ok(verdicts.into_iter().all(|is_steady| is_steady))
}

/// `settling` calls fill whatever is bounded, and `calls` more must not add to that.
fn is_steady(work: &str, settling: usize, calls: usize, call: impl Fn(usize)) -> bool {
    let before = Holdings::peak(0..settling, &call);
    let after = Holdings::peak(settling..settling + calls, call);
    let has_grown = after.has_grown_from(&before);
    println!("{work}: {}\n  before {before:?}\n  after  {after:?}", if has_grown { "LEAKS" } else { "steady" });
    !has_grown
}
