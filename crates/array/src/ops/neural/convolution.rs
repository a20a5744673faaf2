//! Convolution and its two adjoints, as matrix products.
//!
//! The windows of the input are copied into the columns of a matrix, a piece at a time, and the weights are a
//! matrix with a row for each output channel. The adjoint for the weights multiplies by the same columns, and
//! that for the input is a set of convolutions itself: see [`Phase`].

use raido_device::Tensor;

use super::sweep::{LEADING, Pass, Sweep, spatial};
use super::{Sliding, input_type, library, require, require_type};
use crate::device::beside;
use crate::error::refuse;
use crate::layout::checked_size;
use crate::{Array, Boundary, DType, Expr, Index, Result, s};

/// About how many cells of windows are copied at once. They are still in the cache when they are multiplied.
const PIECE_CELLS: usize = 1 << 18;
/// The same on a GPU, where a piece has to repay its launches.
const DEVICE_PIECE_CELLS: usize = 1 << 25;
/// A piece has room for this many windows however large they are, which repays packing the weights for it.
const PIECE_WINDOWS: usize = 512;

impl Array {
    /// The convolution of `[samples, channels, space...]`, padded with zeros, by `weights` of shape
    /// `[outputs, channels, window...]`. `bias` has a cell for each output channel. All have one type.
    ///
    /// As is usual in neural networks, the weights are not reversed.
    ///
    /// ```
    /// # use raido_array::{Array, Sliding};
    /// let signal = Array::from([[[1.0, 2.0, 4.0, 8.0]]]);
    /// let steps = signal.conv(&Array::from([[[-1.0, 1.0]]]), None, &Sliding::default().pad([1]))?;
    /// assert_eq!(steps.to_vec::<f64>()?, [1.0, 1.0, 2.0, 4.0, -8.0]);
    /// # Ok::<(), raido_array::Error>(())
    /// ```
    pub fn conv(&self, weights: &Self, bias: Option<&Self>, sliding: &Sliding) -> Result<Self> {
        require_type("the weights", weights, input_type(self)?)?;
        let (outputs, size) = fit_weights(self, weights.shape(), 1)?;
        let (sweep, bias) = (sliding.over(self.shape(), size)?, channel_bias(self, bias, outputs)?);
        let shape = sweep.shape(self.shape()[0], outputs);
        let shapes = [self.shape(), weights.shape(), &shape];
        if let Some(result) = library::convolve(Tensor::Output, [self, weights], shapes, &sweep)? {
            return biased(result, bias);
        }
        let result = zeros_beside(self, self.dtype(), &shape)?;
        Columns::new(self, &sweep)?.multiply_into(&result, weights, bias.as_ref())?;
        Ok(result)
    }

    /// The adjoint of [`Self::conv`] for its input, plus `bias`. The weights are those of that convolution, so
    /// their shape is `[channels, outputs, window...]`.
    ///
    /// With a stride, several inputs give a result of this array's shape. `extents` are the spatial extents of the
    /// one that is meant, by default the smallest.
    pub fn conv_transpose(
        &self,
        weights: &Self,
        bias: Option<&Self>,
        sliding: &Sliding,
        extents: Option<&[usize]>,
    ) -> Result<Self> {
        require_type("the weights", weights, input_type(self)?)?;
        let (outputs, size) = fit_weights(self, weights.shape(), 0)?;
        let extents = extents.map_or_else(|| sliding.least_extents(self.shape(), size), |given| Ok(given.into()))?;
        let shape = [&[self.shape()[0], outputs], &extents[..]].concat();
        if shape.len() != self.rank() {
            refuse!(Value, "the extents {extents:?} are not one for each spatial axis of shape {:?}", self.shape());
        }
        checked_size(&shape)?;
        let (sweep, bias) = (sliding.over(&shape, size)?, channel_bias(self, bias, outputs)?);
        if sweep.shape(shape[0], self.shape()[1]) != self.shape() {
            refuse!(Shape, "convolving the extents {extents:?} does not give those of shape {:?}", self.shape());
        }
        let shapes = [&shape, weights.shape(), self.shape()];
        if let Some(result) = library::convolve(Tensor::Input, [weights, self], shapes, &sweep)? {
            return biased(result, bias);
        }
        let result = zeros_beside(self, self.dtype(), &shape)?;
        if let Some(bias) = bias.as_ref().filter(|_| sweep.0.iter().any(|pass| pass.size < pass.stride)) {
            // No window reaches some of the cells.
            result.swap_axes(0, 1)?.assign(bias)?;
        }
        let weights = weights.swap_axes(0, 1)?;
        let phases: Vec<Vec<Phase>> = sweep.0.iter().map(Phase::all).collect();
        for phase in combinations(&phases) {
            let columns = Columns::new(self, &Sweep(phase.iter().map(|along| along.pass).collect()))?;
            let cells = result.slice(trailing(phase.iter().map(|along| along.cells)))?;
            let taps = weights.slice(trailing(phase.iter().map(|along| along.taps)))?;
            columns.multiply_into(&cells, &taps, bias.as_ref())?;
        }
        Ok(result)
    }

    /// The adjoint of [`Self::conv`] for its weights, whose shape is given. `gradient` is that of its result.
    pub fn conv_grad_w(&self, gradient: &Self, shape: impl AsRef<[usize]>, sliding: &Sliding) -> Result<Self> {
        let (shape, dtype) = (shape.as_ref(), input_type(self)?);
        require_type("the gradient", gradient, dtype)?;
        let (outputs, size) = fit_weights(self, shape, 1)?;
        let sweep = sliding.over(self.shape(), size)?;
        let (given, expected) = (gradient.shape(), sweep.shape(self.shape()[0], outputs));
        if given != expected {
            refuse!(
                Shape,
                "the gradient's shape {given:?} does not match with the convolution output size {expected:?}"
            );
        }
        if let Some(result) =
            library::convolve(Tensor::Weights, [self, gradient], [self.shape(), shape, given], &sweep)?
        {
            return Ok(result);
        }
        let (columns, gradient) = (Columns::new(self, &sweep)?, gradient.swap_axes(0, 1)?);
        let total = zeros_beside(self, dtype.working(), &[outputs, columns.depth])?;
        for piece in columns.pieces() {
            let matrix = columns.matrix(&piece)?;
            let rows = gradient.slice(&piece)?.cast(dtype.working())?.contiguous()?;
            let part = rows.reshape([outputs, matrix.shape()[1]])?.matmul(matrix.transpose())?;
            total.update(|total| total + part)?;
        }
        total.cast(dtype)?.contiguous()?.reshape(shape)
    }
}

/// The number of output channels and the window's size, for weights whose axis `inward` meets the input's channels.
fn fit_weights<'a>(input: &Array, shape: &'a [usize], inward: usize) -> Result<(usize, &'a [usize])> {
    spatial(input.shape())?;
    if shape.len() != input.rank() || shape[inward] != input.shape()[1] {
        let input = input.shape();
        refuse!(Shape, "weights of shape {shape:?} need the rank of {input:?}, and its channels along axis {inward}");
    }
    Ok((shape[1 - inward], &shape[LEADING..]))
}

/// A bias that broadcasts over `[outputs, samples, space...]`.
fn channel_bias(input: &Array, bias: Option<&Array>, outputs: usize) -> Result<Option<Expr>> {
    let Some(bias) = bias else { return Ok(None) };
    require("the bias", bias, input.dtype(), &[outputs])?;
    let shape: Vec<usize> = (0..input.rank()).map(|axis| if axis == 0 { outputs } else { 1 }).collect();
    Ok(Some(bias.lazy().reshape(shape).cast(input.dtype().working())))
}

fn biased(result: Array, bias: Option<Expr>) -> Result<Array> {
    if let Some(bias) = bias {
        result.swap_axes(0, 1)?.update(|cells| cells + bias)?;
    }
    Ok(result)
}

fn zeros_beside(input: &Array, dtype: DType, shape: &[usize]) -> Result<Array> {
    beside([&input.term], || Array::zeros(dtype, shape))
}

/// Subscripts for the last axes.
fn trailing(subscripts: impl IntoIterator<Item = Index>) -> Vec<Index> {
    [Index::Rest].into_iter().chain(subscripts).collect()
}

/// Every way to take one item of each list.
fn combinations<T: Copy>(lists: &[Vec<T>]) -> Vec<Vec<T>> {
    lists.iter().fold(vec![Vec::new()], |heads, list| {
        heads.iter().flat_map(|head| list.iter().map(|&item| [&head[..], &[item]].concat())).collect()
    })
}

/// The windows of an input, as the columns of a matrix that is never stored whole.
struct Columns {
    /// `[channels, cells of a window..., samples, windows...]`, in the working type.
    windows: Array,
    /// The cells of a column.
    depth: usize,
}

impl Columns {
    fn new(input: &Array, sweep: &Sweep) -> Result<Self> {
        let windows = sweep.windows(&input.cast(input.dtype().working())?, Boundary::fill(0))?;
        let (first, within, end) = (LEADING as isize, input.rank() as isize, windows.rank() as isize);
        let order: Vec<isize> = [1].into_iter().chain(within..end).chain([0]).chain(first..within).collect();
        let windows = windows.permute(order)?;
        Ok(Self { depth: windows.shape()[..=sweep.0.len()].iter().product(), windows })
    }

    /// Subscripts that divide up any array that ends in `[samples, windows...]`. A piece takes the last axes whole,
    /// a run of the one before, and single places on the others.
    fn pieces(&self) -> Vec<Vec<Index>> {
        let places = &self.windows.shape()[self.windows.rank() / 2..];
        let cells = if self.windows.device().is_some() { DEVICE_PIECE_CELLS } else { PIECE_CELLS };
        let mut room = (cells / self.depth.max(1)).max(PIECE_WINDOWS);
        let mut runs = vec![Vec::new(); places.len()];
        for (runs, &extent) in runs.iter_mut().zip(places).rev() {
            let length = extent.div_ceil(extent.div_ceil(room).max(1)).max(1);
            runs.extend((0..extent).step_by(length).map(|start| Index::from(start..start + length)));
            room = (room / extent.max(1)).max(1);
        }
        combinations(&runs).into_iter().map(trailing).collect()
    }

    fn matrix(&self, piece: &[Index]) -> Result<Array> {
        let windows = self.windows.slice(piece)?;
        let count = windows.shape()[windows.rank() / 2..].iter().product();
        windows.contiguous()?.reshape([self.depth, count])
    }

    /// Writes the convolution by `[outputs, channels, window...]` to `[samples, outputs, windows...]`.
    fn multiply_into(&self, target: &Array, weights: &Array, bias: Option<&Expr>) -> Result<()> {
        let rows = weights.cast(self.windows.dtype())?.contiguous()?.reshape([weights.shape()[0], self.depth])?;
        for piece in self.pieces() {
            let cells = target.swap_axes(0, 1)?.slice(&piece)?;
            let product = rows.matmul(self.matrix(&piece)?)?.lazy().reshape(cells.shape());
            cells.assign(bias.map_or(product.clone(), |bias| product + bias))?;
        }
        Ok(())
    }
}

/// The cells along one axis of a transposed convolution that meet the same weights.
///
/// Cell `i` is tap `j` of window `w` where `i + pad = w * stride + j`. So the cells for which `i + pad` leaves
/// one remainder meet only the taps that leave it, in consecutive windows. They are a convolution with a stride of
/// one by those taps, reversed, and no product with a zero is made.
#[derive(Clone, Copy)]
struct Phase {
    cells: Index,
    taps: Index,
    /// The windows of that convolution.
    pass: Pass,
}

impl Phase {
    /// Those that have any cell and any tap.
    fn all(forward: &Pass) -> Vec<Self> {
        let (stride, pad) = (forward.stride, forward.pad());
        let phase = |remainder: usize| {
            let first = (remainder + stride - pad % stride) % stride;
            let count = forward.extent.checked_sub(first).filter(|&left| left > 0)?.div_ceil(stride);
            let size = (forward.size - remainder).div_ceil(stride);
            let start = ((first + pad) / stride) as i64 - (size as i64 - 1);
            let step = stride as i64;
            let [cells, taps] = s![first..;step, remainder + (size - 1) * stride..;-step];
            Some(Self { cells, taps, pass: Pass { extent: forward.count, size, stride: 1, start, count } })
        };
        (0..stride.min(forward.size)).filter_map(phase).collect()
    }
}
