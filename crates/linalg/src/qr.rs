//! The QR factorisation, by blocks of Householder reflections.
//!
//! The library's own driver treats a column as dependent, and drops it, once what is left of it falls below
//! `16 m ε` of its length. This one keeps every column, as LAPACK does, so `R` is right to rounding.

use faer::dyn_stack::MemStack;
use faer::linalg::householder::{
    apply_block_householder_sequence_on_the_left_in_place_with_conj as apply_blocks,
    apply_block_householder_transpose_on_the_left_in_place_scratch as apply_scratch,
    apply_block_householder_transpose_on_the_left_in_place_with_conj as apply_transposed_block,
    make_householder_in_place, upgrade_householder_factor,
};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Conj, Mat, MatMut, MatRef, Par};

use crate::dense::{Field, build, check_usable, copy, identity, scratch, shape, triangle, zeros};
use crate::{Matrix, Result, Triangle};

/// How many reflections are applied together, as one matrix product.
const BLOCK: usize = 16;

/// How much of an orthogonal factor is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    /// A square matrix.
    Full,
    /// As many vectors as the shorter side of the matrix that is factorised.
    Thin,
}

impl Size {
    /// How many vectors of `length` cells that is, for a matrix of `shape`.
    pub(crate) fn vectors(self, length: usize, shape: [usize; 2]) -> usize {
        if self == Self::Full { length } else { shape[0].min(shape[1]) }
    }
}

/// `Q` with orthonormal columns and upper triangular `R`, for which `A = Q R`.
pub fn qr(a: &Matrix, size: Size) -> Result<[Matrix; 2]> {
    typed!(a => {
        let reflections = Reflections::new(a)?;
        let vectors = size.vectors(a.nrows(), shape(a));
        let q = reflections.apply(identity([a.nrows(), vectors])?)?;
        Ok([q.into(), reflections.upper(vectors)?.into()])
    })
}

/// `R` with the vectors `v` below its diagonal, and a row of the factors `τ`. As in LAPACK, `Q` is the
/// product of the reflections `I - τ v vᴴ`, and each `v` starts with a one that is not stored.
pub fn qr_reflectors(a: &Matrix) -> Result<[Matrix; 2]> {
    typed!(a => Reflections::new(a)?.into_lapack())
}

pub(crate) struct Reflections<T> {
    /// `R`, and below its diagonal the vectors.
    factors: Mat<T>,
    /// The triangular factor of each block, side by side.
    blocks: Mat<T>,
}

impl<T: Field> Reflections<T> {
    pub fn new(a: MatRef<'_, T>) -> Result<Self> {
        check_usable(a)?;
        let [rows, columns] = shape(a);
        let steps = rows.min(columns);
        let mut factors = copy(a)?;
        let mut blocks = zeros([BLOCK.min(steps), steps])?;
        let mut memory = scratch(apply_scratch::<T>(rows, BLOCK, columns))?;
        let stack = MemStack::new(&mut memory);
        for start in (0..steps).step_by(BLOCK) {
            let width = BLOCK.min(steps - start);
            let (mut panel, rest) = factors.get_mut(start.., start..).split_at_col_mut(width);
            let mut block = blocks.get_mut(..width, start..start + width);
            reflect_panel(panel.rb_mut(), block.rb_mut(), stack);
            upgrade_householder_factor(block.rb_mut(), panel.rb(), width, 1, Par::Seq);
            apply_transposed_block(panel.rb(), block.rb(), Conj::Yes, rest, Par::Seq, stack);
        }
        Ok(Self { factors, blocks })
    }

    /// The first rows of `R`.
    pub fn upper(&self, rows: usize) -> Result<Mat<T>> {
        triangle(self.factors.get(..rows, ..), Triangle::Upper)
    }

    /// The product of the square `Q` and a matrix.
    pub fn apply(&self, mut matrix: Mat<T>) -> Result<Mat<T>> {
        let mut memory = scratch(apply_scratch::<T>(matrix.nrows(), BLOCK, matrix.ncols()))?;
        let vectors = self.factors.get(.., ..self.blocks.ncols());
        let stack = MemStack::new(&mut memory);
        apply_blocks(vectors, self.blocks.as_ref(), Conj::No, matrix.as_mut(), Par::Seq, stack);
        Ok(matrix)
    }

    /// The library's reflections are `I - v vᴴ / τ`.
    fn into_lapack(self) -> Result<[Matrix; 2]> {
        let factor = |_, step| T::of(self.blocks[(step % BLOCK, step)].widen().re.recip());
        let factors = build([1, self.blocks.ncols()], factor)?;
        Ok([self.factors.into(), factors.into()])
    }
}

/// Makes a reflection of each column in turn, and leaves its factor on the diagonal of `block`.
fn reflect_panel<T: Field>(mut panel: MatMut<'_, T>, mut block: MatMut<'_, T>, stack: &mut MemStack) {
    for step in 0..panel.ncols() {
        let (mut column, rest) = panel.rb_mut().get_mut(step.., step..).split_at_col_mut(1);
        let (mut head, tail) = column.rb_mut().col_mut(0).split_at_row_mut(1);
        block[(step, step)] = T::of(make_householder_in_place(&mut head[0], tail).tau);
        let factor = block.rb().submatrix(step, step, 1, 1);
        apply_transposed_block(column.rb(), factor, Conj::Yes, rest, Par::Seq, stack);
    }
}
