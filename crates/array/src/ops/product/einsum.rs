//! Einstein sums, as diagonals, sums and a sequence of batched matrix products.

use super::subscripts::{Label, Labels, Subscripts, members, set_of};
use super::{contraction, total};
use crate::error::refuse;
use crate::{Array, DType, Error, ErrorKind, Expr, Over, Result};

const MAX_OPERANDS: usize = 64;

/// The Einstein sum of up to 64 operands, with NumPy's subscripts: a letter for each axis, `...` for
/// broadcast axes, and after `->` the result's. Without `->` those are the letters that occur once, in order.
///
/// Operands are multiplied in pairs, as by [`Array::matmul`], in the order that takes the fewest
/// multiplications; beyond eight operands the first pairs are chosen greedily.
///
/// ```
/// # use raido_array::{Array, einsum};
/// let (a, x) = (Array::from([[1, 2], [3, 4]]), Array::from([1, 10]));
/// assert_eq!(einsum("i,ij,j", [&x, &a, &x])?.item::<i32>()?, 451);
/// # Ok::<(), raido_array::Error>(())
/// ```
pub fn einsum(subscripts: &str, operands: impl IntoIterator<Item: Into<Expr>>) -> Result<Array> {
    let operands: Vec<Expr> = operands.into_iter().map(Into::into).collect();
    if operands.len() > MAX_OPERANDS {
        refuse!(Limit, "an Einstein sum has at most {MAX_OPERANDS} operands, not {}", operands.len());
    }
    let shapes = operands.iter().map(Expr::shape).collect::<Result<Vec<_>>>()?;
    let explain =
        |(kind, fault): (ErrorKind, String)| Error::new(kind, format!("the subscripts `{subscripts}` {fault}"));
    let Subscripts { inputs, output, extents } = Subscripts::parse(subscripts, &shapes).map_err(explain)?;
    let dtype =
        operands.iter().try_fold(DType::Bool, |dtype, operand| Ok::<_, Error>(dtype.promote(operand.dtype()?)))?;

    let mut factors = Vec::new();
    for (cells, labels) in operands.iter().zip(inputs) {
        factors.push(Factor { cells: cells.cast(dtype.working()), labels }.simplified(&extents)?);
    }
    let sets: Vec<Labels> = factors.iter().map(|factor| set_of(&factor.labels)).collect();
    for step in contraction::order(&sets, set_of(&output), &extents) {
        // Taking the operands frees each product as soon as the next has used it.
        let [left, right] = step.operands.map(|operand| std::mem::replace(&mut factors[operand], Factor::spent()));
        factors.push(left.times(right, step.kept, &extents)?);
    }
    let result = factors.pop().expect("subscripts name at least one operand").summed_to(set_of(&output));
    result.arranged(&output).cast(dtype).eval()
}

/// Cells with a label for each axis.
struct Factor {
    cells: Expr,
    labels: Vec<Label>,
}

impl Factor {
    fn spent() -> Self {
        Self { cells: false.into(), labels: Vec::new() }
    }

    /// Takes the diagonal where a label repeats, and drops the axes that would only be stretched.
    fn simplified(mut self, extents: &[usize]) -> Result<Self> {
        let mut axis = 0;
        while let Some(&label) = self.labels.get(axis) {
            if let Some(twin) = self.labels.iter().rposition(|&other| other == label).filter(|&twin| twin > axis) {
                self.cells = self.cells.diagonal(0, [axis as isize, twin as isize]).move_axis(-1, axis as isize);
                self.labels.remove(twin);
            } else if self.cells.shape()?[axis] != extents[usize::from(label)] {
                self.cells = self.cells.squeeze(axis as isize);
                self.labels.remove(axis);
            } else {
                axis += 1;
            }
        }
        Ok(self)
    }

    fn axes_of(&self, labels: impl IntoIterator<Item = Label>) -> Vec<isize> {
        let axis = |label| self.labels.iter().position(|&own| own == label);
        labels.into_iter().filter_map(axis).map(|axis| axis as isize).collect()
    }

    fn summed_to(mut self, kept: Labels) -> Self {
        let axes = self.axes_of(members(!kept));
        if !axes.is_empty() {
            self.cells = total(&self.cells, Over::axes(&axes[..]));
            self.labels.retain(|&label| kept >> label & 1 == 1);
        }
        self
    }

    /// Its cells with the axes in the order of `labels`, among which are all its own.
    fn arranged(&self, labels: &[Label]) -> Expr {
        let order = self.axes_of(labels.iter().copied());
        if order.is_sorted() { self.cells.clone() } else { self.cells.permute(order) }
    }

    /// Its own labels that are in `set`, in the order of its axes, so that merging them seldom copies.
    fn among(&self, set: Labels) -> Vec<Label> {
        self.labels.iter().copied().filter(|&label| set >> label & 1 == 1).collect()
    }

    fn times(self, other: Self, kept: Labels, extents: &[usize]) -> Result<Self> {
        let shared = set_of(&self.labels) & set_of(&other.labels);
        let (left, right) = (self.summed_to(kept | shared), other.summed_to(kept | shared));
        let (batch, summed) = (left.among(shared & kept), left.among(shared & !kept));
        let (rows, columns) = (left.among(!shared), right.among(!shared));
        let shape = |labels: &[Label]| labels.iter().map(|&label| extents[usize::from(label)]).collect::<Vec<_>>();
        let matrices = |factor: &Self, down: &[Label], across: &[Label]| {
            let sides = [down, across].map(|labels| shape(labels).into_iter().fold(1, usize::saturating_mul));
            factor.arranged(&[&batch, down, across].concat()).reshape([&shape(&batch)[..], &sides].concat())
        };
        let (left, right) = (matrices(&left, &rows, &summed), matrices(&right, &summed, &columns));
        let product = if summed.is_empty() { (left * right).eval()? } else { left.matmul(right)? };
        let labels = [batch, rows, columns].concat();
        Ok(Self { cells: product.lazy().reshape(shape(&labels)), labels })
    }
}
