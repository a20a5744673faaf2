//! Batch normalisation, by a batch's own statistics or by fixed ones, and its adjoint.

use super::{input_type, require, require_type};
use crate::error::refuse;
use crate::layout::{Shape, resolve_axes};
use crate::{Array, DType, Expr, Over, Result, eval_all};

/// `gamma * (x - mean) * inv_std + beta`, where `inv_std = 1 / sqrt(var + epsilon)`.
///
/// Parameters and statistics have a cell for each place on the axes that are not normalised over, under any
/// shape. They have the input's type, or `f32` if that has 16 bits.
///
/// ```
/// # use raido_array::{Array, BatchNorm};
/// let (x, gamma, beta) = (Array::from([[1.0, 0.0], [3.0, 8.0]]), Array::from([1.0, 2.0]), Array::from([0.0, 5.0]));
/// let layer = BatchNorm::new([0], 0.0);
/// let batch = layer.statistics(&x)?;
/// assert_eq!(layer.apply(&x, &gamma, &beta, &batch.mean, &batch.var)?.to_vec::<f64>()?, [-1.0, 3.0, 1.0, 7.0]);
/// # Ok::<(), raido_array::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct BatchNorm {
    axes: Vec<isize>,
    epsilon: f64,
}

/// The statistics of a batch, in which the axes that were normalised over have an extent of one.
#[derive(Clone, Debug)]
pub struct BatchStatistics {
    pub mean: Array,
    /// The mean squared distance from the mean.
    pub var: Array,
    pub inv_std: Array,
    /// How many cells each is taken over.
    count: usize,
}

/// How parameters meet one input.
struct Fit {
    dtype: DType,
    shape: Shape,
    over: Over,
    count: usize,
}

impl Fit {
    /// A parameter under the shape that broadcasts over the input.
    fn parameter(&self, name: &str, parameter: &Array) -> Result<Expr> {
        check_parameter(name, parameter, self.dtype, &self.shape)?;
        Ok(parameter.lazy().reshape(&self.shape))
    }
}

fn check_parameter(name: &str, parameter: &Array, dtype: DType, shape: &[usize]) -> Result<()> {
    require_type(name, parameter, dtype)?;
    if parameter.len() != shape.iter().product::<usize>() {
        refuse!(Shape, "{name} must have the size of shape {shape:?}, not shape {:?}", parameter.shape());
    }
    Ok(())
}

impl BatchNorm {
    /// Normalises over `axes`: `[0]` for each activation, and `[0, 2, 3]` for each channel of images.
    pub fn new(axes: impl AsRef<[isize]>, epsilon: f64) -> Self {
        Self { axes: axes.as_ref().into(), epsilon }
    }

    fn fit(&self, input: &Array) -> Result<Fit> {
        if self.epsilon.is_nan() || self.epsilon < 0.0 {
            refuse!(Value, "the epsilon of batch normalisation cannot be {}", self.epsilon);
        }
        let (dtype, mut shape, mut count) = (input_type(input)?.working(), Shape::from(input.shape()), 1);
        for axis in resolve_axes(&self.axes, input.rank())? {
            count *= std::mem::replace(&mut shape[axis], 1);
        }
        Ok(Fit { dtype, shape, over: Over::axes(&self.axes[..]).keep_axes(), count })
    }

    fn inv_std(&self, var: &Expr) -> Result<Array> {
        (var + self.epsilon).sqrt().recip().eval()
    }

    pub fn statistics(&self, input: &Array) -> Result<BatchStatistics> {
        let Fit { dtype, over, count, .. } = self.fit(input)?;
        if count == 0 {
            refuse!(Shape, "an empty batch of shape {:?} has no statistics", input.shape());
        }
        let cells = input.lazy().cast(dtype);
        let mean = cells.mean(over.clone()).eval()?;
        let var = (cells - &mean).square().mean(over).eval()?;
        Ok(BatchStatistics { inv_std: self.inv_std(&var.lazy())?, mean, var, count })
    }

    /// Normalises by the batch's own [statistics](Self::statistics) in training, and by running ones afterwards.
    pub fn apply(&self, input: &Array, gamma: &Array, beta: &Array, mean: &Array, var: &Array) -> Result<Array> {
        let fit = self.fit(input)?;
        let (gamma, beta) = (fit.parameter("gamma", gamma)?, fit.parameter("beta", beta)?);
        let (mean, var) = (fit.parameter("mean", mean)?, fit.parameter("var", var)?);
        let scale = (gamma * self.inv_std(&var)?).eval()?;
        ((input.lazy().cast(fit.dtype) - mean) * scale + beta).cast(input.dtype()).eval()
    }

    /// The adjoints of normalising by the batch's own statistics, for the input, `gamma` and `beta`. `gradient` is
    /// that of the result. Giving the `[mean, inv_std]` of the forward pass saves finding them again.
    pub fn backward(
        &self,
        input: &Array,
        gamma: &Array,
        gradient: &Array,
        saved: Option<[&Array; 2]>,
    ) -> Result<[Array; 3]> {
        let fit = self.fit(input)?;
        require("the gradient", gradient, input.dtype(), input.shape())?;
        let scale = fit.parameter("gamma", gamma)?;
        let (mean, inv_std) = match saved {
            Some([mean, inv_std]) => (fit.parameter("mean", mean)?, fit.parameter("inv_std", inv_std)?),
            None => self.statistics(input).map(|batch| (batch.mean.into(), batch.inv_std.into()))?,
        };
        let (standard, gradient) = ((input.lazy().cast(fit.dtype) - mean) * &inv_std, gradient.lazy().cast(fit.dtype));
        let [for_gamma, for_beta] = eval_all([(&gradient * &standard).sum(fit.over.clone()), gradient.sum(fit.over)])?;
        // The mean and the variance depend on every cell, which takes the gradient's parts along them away.
        let count = fit.count as f64;
        let [scale, slope, level] = eval_all([scale * inv_std, &for_gamma / count, &for_beta / count])?;
        let for_input = ((gradient - level - standard * slope) * scale).cast(input.dtype()).eval()?;
        Ok([for_input, for_gamma.reshape(gamma.shape())?, for_beta.reshape(gamma.shape())?])
    }
}

impl BatchStatistics {
    /// Sets each running statistic that is given to `decay * running + (1 - decay) * batch`. For the variance,
    /// that takes the unbiased estimate, which divides by one less than the count.
    pub fn update_running(&self, mean: Option<&Array>, var: Option<&Array>, decay: f64) -> Result<()> {
        let correction = self.count as f64 / (self.count - 1).max(1) as f64;
        let pairs = [("running_mean", mean, self.mean.lazy()), ("running_var", var, &self.var * correction)];
        let given = || pairs.iter().filter_map(|(name, running, batch)| Some((name, (*running)?, batch)));
        for (name, running, _) in given() {
            check_parameter(name, running, self.mean.dtype(), self.mean.shape())?;
            running.check_writable().map_err(|error| error.within(name))?;
        }
        given().try_for_each(|(_, running, batch)| {
            running.update(|running_cells| running_cells * decay + batch.reshape(running.shape()) * (1.0 - decay))
        })
    }
}
