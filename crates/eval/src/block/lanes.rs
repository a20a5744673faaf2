//! The lanes that run in lockstep, and the values that a scalar variable has in them.
//!
//! Nested loops share a block by forming a grid. The outermost loop moves fastest from lane to lane,
//! so an iteration of an inner loop is a *row* of consecutive lanes, one for each lane outside it,
//! and a value from outside becomes one inside by being repeated.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::rc::Rc;

use raido_ir::Prim;

use super::AnyHost;

/// The most lanes. A few values of this many `f64`s fit in the first-level cache.
pub const BLOCK: usize = 1024;
/// Kernels work on whole groups of lanes, and so need no loop for the tail.
pub const GROUP: usize = 32;
/// The lanes that the code generator, and so a front end, takes a vector to have.
pub const VECTOR: usize = 16;
/// The most loops that share a block.
pub const LEVELS: usize = 3;

#[derive(Clone, Copy)]
pub struct Grid {
    /// 1 from `depth` on.
    pub extents: [usize; LEVELS],
    depth: usize,
    pub count: usize,
}

impl Grid {
    pub const SINGLE: Self = Self { extents: [1; LEVELS], depth: 0, count: 1 };

    /// How many rows an inner loop can have.
    pub fn room(&self) -> usize {
        if self.depth == LEVELS { 1 } else { BLOCK / self.count }
    }

    pub fn with_rows(mut self, rows: usize) -> Self {
        if rows > 1 {
            assert!(rows <= self.room(), "the rows fit in a block");
            self.extents[self.depth] = rows;
            self.depth += 1;
            self.count *= rows;
        }
        self
    }

    /// The index of the loop that made [`Self::with_rows`], whose first row is iteration `start`.
    pub fn row_index(&self, start: i64, rows: usize) -> Lanes {
        let mut index = Affine::constant(start);
        if rows > 1 {
            index.steps[self.depth] = 1;
        }
        index.into()
    }

    /// Each lane's own number.
    pub fn numbers(&self) -> Affine {
        let (mut numbers, mut step) = (Affine::constant(0), 1);
        for level in 0..self.depth {
            numbers.steps[level] = step;
            step *= self.extents[level] as i64;
        }
        numbers
    }
}

/// An `i64` that moves by a fixed step along each level of the grid.
#[derive(Clone, Copy, PartialEq)]
pub struct Affine {
    pub base: i64,
    pub steps: [i64; LEVELS],
}

impl Affine {
    pub fn constant(base: i64) -> Self {
        Self { base, steps: [0; LEVELS] }
    }

    /// Combines the bases, and the steps.
    #[inline(always)]
    pub fn zip(self, other: Self, combine: impl Fn(i64, i64) -> i64) -> Self {
        let step = |level: usize| combine(self.steps[level], other.steps[level]);
        Self { base: combine(self.base, other.base), steps: [step(0), step(1), step(2)] }
    }

    #[inline(always)]
    pub fn times(self, factor: i64) -> Self {
        self.zip(self, |term, _| term.wrapping_mul(factor))
    }

    #[inline(always)]
    pub fn is_constant(self) -> bool {
        self.steps.iter().fold(0, |any, step| any | step) == 0
    }

    /// The result of an operation that keeps indices affine wherever they lie.
    #[inline(always)]
    pub fn apply(self, prim: Prim, other: Self) -> Option<Self> {
        match prim {
            Prim::Add => Some(self.zip(other, i64::wrapping_add)),
            Prim::Sub => Some(self.zip(other, i64::wrapping_sub)),
            Prim::Mul if other.is_constant() => Some(self.times(other.base)),
            Prim::Mul if self.is_constant() => Some(other.times(self.base)),
            _ => None,
        }
    }

    /// The least and the greatest value, unless it wraps around.
    pub fn range(self, grid: &Grid) -> Option<(i64, i64)> {
        let (mut least, mut most) = (self.base, self.base);
        for (step, extent) in self.steps.into_iter().zip(grid.extents) {
            let end = if step < 0 { &mut least } else { &mut most };
            *end = end.checked_add(step.checked_mul(extent as i64 - 1)?)?;
        }
        Some((least, most))
    }
}

/// Room for a block of any type, and for the rest of a group that starts in its last lane.
#[repr(align(64))]
struct Register(UnsafeCell<[u64; BLOCK + GROUP]>);

thread_local! {
    /// The latest comes first, being the likeliest to be in the cache.
    static SPARE: RefCell<Vec<Rc<Register>>> = const { RefCell::new(Vec::new()) };
}

/// One cell for each of `count` lanes, in a register or in an array. Whole groups can be read.
#[derive(Clone)]
pub struct Cells {
    pub start: *mut u8,
    pub count: usize,
    register: Option<Rc<Register>>,
}

impl Cells {
    /// Cells to be written before they are shared.
    pub fn fresh(count: usize) -> Self {
        let register = SPARE.with_borrow_mut(Vec::pop);
        let register = register.unwrap_or_else(|| Rc::new(Register(UnsafeCell::new([0; BLOCK + GROUP]))));
        Self { start: register.0.get().cast(), count, register: Some(register) }
    }

    /// # Safety
    /// The groups that cover `count` cells stay readable, and those cells unchanged, while it is used.
    pub unsafe fn lent(start: *mut u8, count: usize) -> Self {
        Self { start, count, register: None }
    }

    /// The `count` cells from lane `first` on, each of `size` bytes.
    pub fn part(&self, first: usize, count: usize, size: usize) -> Lanes {
        assert!(first + count <= self.count, "the lanes exist");
        match count {
            1 => Lanes::Uniform(self.get(first, size)),
            _ => Lanes::Varying(Self {
                start: self.start.wrapping_add(first * size),
                count,
                register: self.register.clone(),
            }),
        }
    }

    pub fn get(&self, lane: usize, size: usize) -> u64 {
        assert!(lane < self.count, "the lane exists");
        // SAFETY: it does.
        unsafe { super::transfer::read(self.start, lane, size) }
    }
}

impl Drop for Cells {
    fn drop(&mut self) {
        if let Some(register) = self.register.take_if(|register| Rc::strong_count(register) == 1) {
            SPARE.with_borrow_mut(|spare| spare.push(register));
        }
    }
}

/// What a scalar variable holds. With a single lane it is always uniform.
#[derive(Clone)]
pub enum Lanes {
    /// The bits of a [`raido_ir::Scalar`].
    Uniform(u64),
    Affine(Affine),
    /// Repeated, where the grid has grown since.
    Varying(Cells),
}

impl From<Affine> for Lanes {
    #[inline(always)]
    fn from(value: Affine) -> Self {
        if value.is_constant() { Self::index(value.base) } else { Self::Affine(value) }
    }
}

impl Lanes {
    pub const TRUE: Self = Self::Uniform(1);

    pub fn index(value: i64) -> Self {
        Self::Uniform(value.cast_unsigned())
    }

    /// For an `i64`.
    #[inline(always)]
    pub fn as_affine(&self) -> Option<Affine> {
        match *self {
            Self::Uniform(bits) => Some(Affine::constant(bits.cast_signed())),
            Self::Affine(value) => Some(value),
            Self::Varying(_) => None,
        }
    }

    /// The bits of a single lane.
    pub fn only(&self) -> u64 {
        let Self::Uniform(bits) = *self else { unreachable!("a single lane is uniform") };
        bits
    }
}

/// An estimate of time, in additions of one lane. It depends on no clock, so neither do the choices made by it.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    /// What would remain with full blocks of consecutive cells.
    pub work: u64,
    pub waste: u64,
}

impl Cost {
    pub fn total(self) -> u64 {
        self.work + self.waste
    }

    pub fn since(self, earlier: Self) -> Self {
        Self { work: self.work - earlier.work, waste: self.waste - earlier.waste }
    }
}

/// The lanes under way. `arithmetic.rs`, `transfer.rs` and `array.rs` hold what they can do.
pub struct Lockstep<'h> {
    pub host: &'h dyn AnyHost,
    pub grid: Grid,
    /// The lanes that would be here if each ran alone: at least one. The others compute too, since
    /// scalar operations and loads are total, but nothing heeds their values.
    pub active: Lanes,
    pub spent: Cell<Cost>,
}

impl<'h> Lockstep<'h> {
    pub fn new(host: &'h dyn AnyHost) -> Self {
        Self { host, grid: Grid::SINGLE, active: Lanes::TRUE, spent: Cell::default() }
    }

    pub fn is_single(&self) -> bool {
        self.grid.count == 1
    }

    #[inline(always)]
    pub fn spend(&self, work: usize, waste: usize) {
        let spent = self.spent.get();
        self.spent.set(Cost { work: spent.work + work as u64, waste: spent.waste + waste as u64 });
    }
}
