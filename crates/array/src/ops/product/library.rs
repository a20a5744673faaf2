//! Batches of matrix products through the `gemm` crate, in tiles on the pool.

#![allow(unsafe_code, reason = "the library takes pointers and strides")]

use crate::ops::parallel::{self, Watch};
use crate::{Array, Element, Result, threads};

/// Fewer multiplications than this are not worth handing to another thread.
const GRAIN: usize = 1 << 18;

/// A tile has at most about this many, since a cancelled product stops only between tiles.
const LARGEST_TILE: usize = 1 << 33;

/// Tiles start at multiples of this, which the library's own blocks divide.
const ALIGNMENT: usize = 16;

/// A stack of matrices in memory.
struct Matrices<'a, T> {
    first: *const T,
    /// In cells, for the axes of the batch and then the rows and the columns.
    strides: &'a [isize],
}

// SAFETY: the operands are only read, and no two tasks write one cell of the product.
unsafe impl<T: Sync> Sync for Matrices<'_, T> {}

impl<T> Matrices<'_, T> {
    /// The address of a cell of matrix `number`, with the strides of its columns and of its rows.
    fn cell(&self, batch: &[usize], mut number: usize, row: usize, column: usize) -> (*const T, isize, isize) {
        let [row_stride, column_stride] = [0, 1].map(|axis| self.strides[batch.len() + axis]);
        let mut offset = row as isize * row_stride + column as isize * column_stride;
        for (&extent, &stride) in batch.iter().zip(self.strides).rev() {
            offset += (number % extent) as isize * stride;
            number /= extent;
        }
        (self.first.wrapping_offset(offset), column_stride, row_stride)
    }
}

/// The products of `[batch, rows, depth]` by `[batch, depth, columns]`, none of which is empty.
/// `T` is a type that the library has.
pub(super) fn multiply<T: Element>(left: &Array, right: &Array, one: T) -> Result<Array> {
    let (batch, &[rows, depth]) = left.shape().split_last_chunk().expect("an operand is a stack of matrices");
    let columns = right.shape()[batch.len() + 1];
    let shape = [batch, &[rows, columns]].concat();
    Array::build(&shape, |cells: &mut [T]| {
        let count = cells.len() / (rows * columns);
        let work = cells.len().saturating_mul(depth);
        let (useful, watch) = ((work / GRAIN).clamp(1, threads()), Watch::new(work > GRAIN));
        // A few matrices are each divided among all the threads, so that none waits for another.
        let shares = if count >= 4 * useful || count.is_multiple_of(useful) { 1 } else { useful };
        let grid = grid(rows, columns, shares * (work / count / shares).div_ceil(LARGEST_TILE).next_power_of_two());
        let product = Matrices {
            first: cells.as_mut_ptr().cast_const(),
            strides: &[(rows * columns) as isize, columns as isize, 1],
        };
        with_both(left, right, |left, right| {
            let task = |task: usize| {
                if watch.is_cancelled() {
                    return;
                }
                let (number, tile) = (task / (grid[0] * grid[1]), task % (grid[0] * grid[1]));
                let (rows, columns) = (side(rows, grid[0], tile / grid[1]), side(columns, grid[1], tile % grid[1]));
                let to = product.cell(&[count], number, rows.start, columns.start);
                let (a, b) = (left.cell(batch, number, rows.start, 0), right.cell(batch, number, 0, columns.start));
                // SAFETY: the three tiles lie within their arrays, whose guards are held, and this
                // tile of the product is this task's alone.
                unsafe { multiply_tile([rows.len(), columns.len(), depth], to, a, b, one) }
            };
            let tasks = count * grid[0] * grid[1];
            if useful > 1 { parallel::each(tasks, task) } else { (0..tasks).for_each(task) }
        })?;
        watch.check()
    })
}

/// Holds both guards. They are taken in the order of their addresses, as every plan takes them, so
/// that threads cannot wait for each other in a circle.
fn with_both<T: Element>(left: &Array, right: &Array, read: impl FnOnce(&Matrices<T>, &Matrices<T>)) -> Result<()> {
    let is_in_order = std::ptr::from_ref(left.root()) <= std::ptr::from_ref(right.root());
    let (outer, inner) = if is_in_order { (left, right) } else { (right, left) };
    outer.with_strided(|first, strides| {
        let outer = Matrices { first, strides };
        inner.with_strided(|first, strides| {
            let inner = Matrices { first, strides };
            if is_in_order { read(&outer, &inner) } else { read(&inner, &outer) }
        })
    })?
}

/// # Safety
/// Each pointer with its strides describes a matrix of the given size, and `to` may be written.
unsafe fn multiply_tile<T: Element>([m, n, k]: [usize; 3], to: Tile<T>, a: Tile<T>, b: Tile<T>, one: T) {
    let (alone, read, conjugate) = (gemm::Parallelism::None, false, false);
    // SAFETY: the caller's promise.
    unsafe {
        #[rustfmt::skip]
        gemm::gemm(
            m, n, k,
            to.0.cast_mut(), to.1, to.2, read,
            a.0, a.1, a.2,
            b.0, b.1, b.2,
            one, one, conjugate, conjugate, conjugate, alone,
        );
    }
}

/// The first cell of part of a matrix, and the strides of its columns and of its rows.
type Tile<T> = (*const T, isize, isize);

/// Divides the rows and the columns to make `tiles` in all, as near square as can be: that packs the least.
fn grid(rows: usize, columns: usize, tiles: usize) -> [usize; 2] {
    let grids = (1..=tiles).rev().filter(|&down| tiles.is_multiple_of(down)).map(|down| [down, tiles / down]);
    grids.min_by_key(|[down, across]| rows * across + columns * down).unwrap_or([1, 1])
}

fn side(extent: usize, parts: usize, part: usize) -> std::ops::Range<usize> {
    let blocks = parallel::share(extent.div_ceil(ALIGNMENT), parts, part);
    (blocks.start * ALIGNMENT).min(extent)..(blocks.end * ALIGNMENT).min(extent)
}
