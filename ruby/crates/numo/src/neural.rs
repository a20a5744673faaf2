//! Cumo's methods for neural networks: their keywords, and the buffers that may take their results.

use magnus::Value;
use magnus::value::ReprValue;
use raido::array::{BatchNorm, Pooling, Sliding};
use raido::{Array, DType};
use raido_ruby_base::{Call, Result, assign, number, raise, refuse, ruby, run};

use crate::namespace::Namespace;
use crate::narray::NArray;
use crate::products::PRODUCTS_PER_CELL;

const EPSILON: f64 = 2e-5;
const DECAY: f64 = 0.9;

/// What each of `Cumo::CUDA::CUDNN`'s numbered modes does.
const MODES: [Pooling; 4] = [Pooling::Max, Pooling::AverageWithPadding, Pooling::Average, Pooling::Max];

pub fn define(namespace: &Namespace) {
    for class in namespace.classes(DType::is_float) {
        narray_methods!(class, {
            "conv" => conv,
            "conv_transpose" | "conv_backward_data" => conv_transpose,
            "conv_grad_w" | "conv_backward_filter" => conv_grad_w,
            "batch_norm" => batch_norm,
            "batch_norm_backward" => batch_norm_backward,
            "fixed_batch_norm" => fixed_batch_norm,
            "max_pool" => |x, call| pool(x, PoolCall::max(call, "y")?),
            "max_pool_backward" => |x, call| pool_backward(x, PoolCall::max(call, "gx")?),
            "avg_pool" => |x, call| pool(x, PoolCall::average(call, "y")?),
            "avg_pool_backward" => |x, call| pool_backward(x, PoolCall::average(call, "gx")?),
            "pooling_forward" => |x, call| pool(x, PoolCall::numbered(call, "y")?),
            "pooling_backward" => |x, call| pool_backward(x, PoolCall::numbered(call, "gx")?),
        });
    }
}

/// An argument, which has to be an array of this type in the receiver's namespace.
fn typed(x: NArray, name: &str, value: Value, dtype: DType) -> Result<NArray> {
    let class = x.namespace.class(dtype);
    match NArray::of(value).filter(|_| value.is_kind_of(class)) {
        Some(array) => Ok(array),
        None => raise!(exception_type_error, "{name} must be {class}, not {}", value.class()),
    }
}

/// An array of the receiver's type.
fn operand(x: NArray, name: &str, value: Value) -> Result<Array> {
    typed(x, name, value, x.dtype()?)?.array()
}

/// A parameter of batch normalisation, which is `SFloat` for a receiver of 16 bits.
fn parameter(x: NArray, name: &str, value: Value) -> Result<Array> {
    typed(x, name, value, x.dtype()?.working())?.array()
}

/// A result, and the array that the caller has given for it, if any. Nothing is written until it is delivered.
struct Outcome {
    result: Array,
    buffer: Option<(Value, Array)>,
}

impl Outcome {
    fn new(x: NArray, name: &str, buffer: Option<Value>, result: Array) -> Result<Self> {
        let Some(value) = buffer else { return Ok(Self { result, buffer: None }) };
        let target = typed(x, name, value, result.dtype())?.target()?;
        if target.shape() != result.shape() {
            refuse!(Shape, "{name} must have shape {:?}, not {:?}", result.shape(), target.shape());
        }
        if !target.is_contiguous() {
            refuse!(Shape, "{name} must be contiguous");
        }
        Ok(Self { result, buffer: Some((value, target)) })
    }

    /// The same for a statistic or a parameter's gradient, whose buffer needs only the right size.
    fn of_any_shape(x: NArray, name: &str, buffer: Option<Value>, result: &Array) -> Result<Self> {
        let shape = buffer.and_then(NArray::of).map(|array| array.shape()).transpose()?;
        let reshaped = shape.and_then(|shape| result.reshape(shape).ok());
        Self::new(x, name, buffer, reshaped.unwrap_or_else(|| result.clone()))
    }

    fn deliver(self, x: NArray) -> Result<Value> {
        match self.buffer {
            Some((value, target)) => assign(&target, self.result).map(|()| value),
            None => Ok(x.namespace.wrap(self.result)),
        }
    }
}

/// An Integer or an Array of them.
fn counts(value: Value, name: &str) -> Result<Vec<usize>> {
    Ok(number::list(&[value], |entry| number::count(entry, name))?.into_vec())
}

fn sliding(stride: Option<Value>, pad: Option<Value>) -> Result<Sliding> {
    let sliding = Sliding::default().pad(pad.map_or(Ok(vec![0]), |pad| counts(pad, "pad"))?);
    stride.map_or(Ok(sliding.clone()), |stride| Ok(sliding.stride(counts(stride, "stride")?)))
}

fn bias(x: NArray, b: Option<Value>) -> Result<Option<Array>> {
    b.map(|b| Ok(operand(x, "b", b)?.flatten()?)).transpose()
}

/// About how many plain passes' worth of cells a convolution by weights of this shape takes.
fn convolution_cost(input: &Array, weights: &[usize]) -> usize {
    let per_cell = weights.iter().fold(1, |size: usize, &extent| size.saturating_mul(extent));
    let channels = input.shape().get(1).map_or(1, |&channels| channels.max(1));
    input.len().saturating_mul((per_cell / channels).div_ceil(PRODUCTS_PER_CELL))
}

fn conv(x: NArray, call: Call) -> Result<Value> {
    let (call, [b, stride, pad, y]) = call.keywords(["b", "stride", "pad", "y"])?;
    let (input, w) = (x.array()?, operand(x, "w", call.exactly::<1>()?[0])?);
    let (b, sliding) = (bias(x, b)?, sliding(stride, pad)?);
    let result = run(convolution_cost(&input, w.shape()), || input.conv(&w, b.as_ref(), &sliding))?;
    Outcome::new(x, "y", y, result)?.deliver(x)
}

fn conv_transpose(x: NArray, call: Call) -> Result<Value> {
    let (call, [b, stride, pad, out_size, y]) = call.keywords(["b", "stride", "pad", "out_size", "y"])?;
    let (input, w) = (x.array()?, operand(x, "w", call.exactly::<1>()?[0])?);
    let (b, sliding) = (bias(x, b)?, sliding(stride, pad)?);
    let extents = out_size.map(|extents| counts(extents, "out_size")).transpose()?;
    let work = || input.conv_transpose(&w, b.as_ref(), &sliding, extents.as_deref());
    Outcome::new(x, "y", y, run(convolution_cost(&input, w.shape()), work)?)?.deliver(x)
}

fn conv_grad_w(x: NArray, call: Call) -> Result<Value> {
    let (call, [stride, pad, gw]) = call.keywords(["stride", "pad", "gw"])?;
    let [gy, shape] = call.exactly()?;
    let input = x.array()?;
    let gy = operand(x, "gy", gy)?;
    let shape = counts(shape, "w_shape")?;
    let sliding = sliding(stride, pad)?;
    let result = run(convolution_cost(&input, &shape), || input.conv_grad_w(&gy, &shape, &sliding))?;
    Outcome::new(x, "gw", gw, result)?.deliver(x)
}

fn layer(axis: Option<Value>, eps: Option<Value>) -> Result<BatchNorm> {
    let axes = axis.map(|axes| number::list(&[axes], |axis| Ok(number::integer(axis)? as isize))).transpose()?;
    Ok(BatchNorm::new(axes.as_deref().unwrap_or(&[0]), eps.map_or(Ok(EPSILON), number::float)?))
}

fn batch_norm(x: NArray, call: Call) -> Result<Value> {
    let (call, [running_mean, running_var, mean, inv_std, eps, decay, axis, y]) =
        call.keywords(["running_mean", "running_var", "mean", "inv_std", "eps", "decay", "axis", "y"])?;
    let [gamma, beta] = call.exactly()?;
    let input = x.array()?;
    let gamma = parameter(x, "gamma", gamma)?;
    let beta = parameter(x, "beta", beta)?;
    let running = |name, given: Option<Value>| given.map(|it| typed(x, name, it, gamma.dtype())?.target()).transpose();
    let running_mean = running("running_mean", running_mean)?;
    let running_var = running("running_var", running_var)?;
    let (layer, decay) = (layer(axis, eps)?, decay.map_or(Ok(DECAY), number::float)?);
    let (result, batch) = run(input.len(), || {
        let batch = layer.statistics(&input)?;
        Ok((layer.apply(&input, &gamma, &beta, &batch.mean, &batch.var)?, batch))
    })?;
    let y = Outcome::new(x, "y", y, result)?;
    let mean = Outcome::of_any_shape(x, "mean", mean, &batch.mean)?;
    let inv_std = Outcome::of_any_shape(x, "inv_std", inv_std, &batch.inv_std)?;
    run(gamma.len(), || batch.update_running(running_mean.as_ref(), running_var.as_ref(), decay))?;
    mean.deliver(x)?;
    inv_std.deliver(x)?;
    y.deliver(x)
}

fn fixed_batch_norm(x: NArray, call: Call) -> Result<Value> {
    let (call, [eps, axis, y]) = call.keywords(["eps", "axis", "y"])?;
    let [gamma, beta, mean, var] = call.exactly()?;
    let input = x.array()?;
    let gamma = parameter(x, "gamma", gamma)?;
    let beta = parameter(x, "beta", beta)?;
    let mean = parameter(x, "mean", mean)?;
    let var = parameter(x, "var", var)?;
    let layer = layer(axis, eps)?;
    Outcome::new(x, "y", y, run(input.len(), || layer.apply(&input, &gamma, &beta, &mean, &var))?)?.deliver(x)
}

fn batch_norm_backward(x: NArray, call: Call) -> Result<Value> {
    let (call, [mean, inv_std, eps, axis, gx, ggamma, gbeta]) =
        call.keywords(["mean", "inv_std", "eps", "axis", "gx", "ggamma", "gbeta"])?;
    let [gamma, gy] = call.exactly()?;
    let input = x.array()?;
    let gamma = parameter(x, "gamma", gamma)?;
    let gy = operand(x, "gy", gy)?;
    let saved = |name, given: Option<Value>| given.map(|value| parameter(x, name, value)).transpose();
    let mean = saved("mean", mean)?;
    let inv_std = saved("inv_std", inv_std)?;
    let layer = layer(axis, eps)?;
    let saved = mean.as_ref().zip(inv_std.as_ref()).map(Into::into);
    let [for_input, for_gamma, for_beta] = run(input.len(), || layer.backward(&input, &gamma, &gy, saved))?;
    let gx = Outcome::new(x, "gx", gx, for_input)?;
    let ggamma = Outcome::of_any_shape(x, "ggamma", ggamma, &for_gamma)?;
    let gbeta = Outcome::of_any_shape(x, "gbeta", gbeta, &for_beta)?;
    Ok(ruby().ary_new_from_values(&[gx.deliver(x)?, ggamma.deliver(x)?, gbeta.deliver(x)?]).as_value())
}

/// A call of any of the pooling methods, less its keywords and its mode. `name` is the keyword of its buffer.
struct PoolCall<'a> {
    call: Call<'a>,
    pooling: Pooling,
    sliding: Sliding,
    buffer: Option<Value>,
}

impl<'a> PoolCall<'a> {
    fn max(call: Call<'a>, name: &str) -> Result<Self> {
        let (call, [stride, pad, buffer]) = call.keywords(["stride", "pad", name])?;
        Ok(Self { call, pooling: Pooling::Max, sliding: sliding(stride, pad)?, buffer })
    }

    fn average(call: Call<'a>, name: &str) -> Result<Self> {
        let (call, [stride, pad, buffer, pad_value]) = call.keywords(["stride", "pad", name, "pad_value"])?;
        let pooling = match pad_value {
            None => Pooling::Average,
            Some(value) if number::float(value)? == 0.0 => Pooling::AverageWithPadding,
            Some(value) => raise!(exception_runtime_error, "pad_value: {value} is not supported"),
        };
        Ok(Self { call, pooling, sliding: sliding(stride, pad)?, buffer })
    }

    fn numbered(call: Call<'a>, name: &str) -> Result<Self> {
        let plain = Self::max(call, name)?;
        let Some((&mode, args)) = plain.call.args.split_first() else { refuse!(Value, "pooling needs a mode") };
        let Some(&pooling) = MODES.get(number::count(mode, "the mode")?) else {
            refuse!(Value, "{mode} is not a mode of pooling");
        };
        Ok(Self { call: Call { args, ..call }, pooling, ..plain })
    }
}

fn pool(x: NArray, PoolCall { call, pooling, sliding, buffer }: PoolCall) -> Result<Value> {
    let (input, size) = (x.array()?, counts(call.exactly::<1>()?[0], "ksize")?);
    Outcome::new(x, "y", buffer, run(input.len(), || input.pool(pooling, size, &sliding))?)?.deliver(x)
}

/// The forward result is only checked: the input alone says which cell has won each window.
fn pool_backward(x: NArray, PoolCall { call, pooling, sliding, buffer }: PoolCall) -> Result<Value> {
    let [y, gy, size] = call.exactly()?;
    let input = x.array()?;
    let y = operand(x, "y", y)?;
    let gy = operand(x, "gy", gy)?;
    let size = counts(size, "ksize")?;
    if y.shape() != gy.shape() {
        refuse!(Shape, "y and gy need one shape, not {:?} and {:?}", y.shape(), gy.shape());
    }
    let result = run(input.len(), || input.pool_backward(&gy, pooling, size, &sliding))?;
    Outcome::new(x, "gx", buffer, result)?.deliver(x)
}
