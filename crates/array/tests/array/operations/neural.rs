//! Convolution, pooling and batch normalisation against plain loops, and their adjoints against derivatives.

use fastrand::Rng;
use raido_array::{
    Array, BatchNorm, DType, Device, ErrorKind, Expr, Over, Pooling, Sliding, Value, eval_all, f16, grad,
};

use super::{assert_close, assert_refused, assert_steady, numbers, sample};

/// Every index of a shape, in row-major order.
fn indices(shape: &[usize]) -> Vec<Vec<usize>> {
    shape.iter().fold(vec![Vec::new()], |heads, &extent| {
        heads.iter().flat_map(|head| (0..extent).map(|at| [&head[..], &[at]].concat())).collect()
    })
}

fn cells(array: impl Into<Expr>) -> Vec<f64> {
    numbers(array).into_iter().flatten().collect()
}

#[track_caller]
fn assert_cells(found: Array, shape: &[usize], expected: &[f64]) {
    assert_eq!(found.shape(), shape);
    assert_close(&numbers(found), &expected.iter().copied().map(Some).collect::<Vec<_>>());
}

#[derive(Debug)]
struct Geometry {
    extents: Vec<usize>,
    size: Vec<usize>,
    stride: Vec<usize>,
    pad: Vec<usize>,
}

impl Geometry {
    /// `spare` is how far the padding may reach beyond what leaves a cell in each window.
    fn random(random: &mut Rng, spare: usize) -> Self {
        let size: Vec<usize> = (0..random.usize(1..4)).map(|_| random.usize(1..5)).collect();
        let pad: Vec<usize> = size.iter().map(|size| random.usize(..size + spare)).collect();
        let extent = |(size, pad): (&usize, &usize)| size.saturating_sub(2 * pad).max(1) + random.usize(..4);
        let extents = size.iter().zip(&pad).map(extent).collect();
        Self { extents, stride: size.iter().map(|_| random.usize(1..4)).collect(), size, pad }
    }

    fn sliding(&self) -> Sliding {
        Sliding::default().stride(&self.stride).pad(&self.pad)
    }

    fn counts(&self) -> Vec<usize> {
        let count = |axis: usize| (self.extents[axis] + 2 * self.pad[axis] - self.size[axis]) / self.stride[axis] + 1;
        (0..self.size.len()).map(count).collect()
    }

    /// For each window, the position in a channel of each of its cells, or `None` in the padding.
    fn windows(&self) -> Vec<Vec<Option<usize>>> {
        let position = |window: &[usize], tap: &[usize]| {
            (0..tap.len()).try_fold(0, |position, axis| {
                let at = (window[axis] * self.stride[axis] + tap[axis]).checked_sub(self.pad[axis])?;
                (at < self.extents[axis]).then_some(position * self.extents[axis] + at)
            })
        };
        let taps = indices(&self.size);
        indices(&self.counts()).iter().map(|window| taps.iter().map(|tap| position(window, tap)).collect()).collect()
    }
}

/// A convolution is a sum of products `x * w`, so each of them also gives a term of both derivatives.
fn check_convolution(random: &mut Rng, geometry: &Geometry, [samples, channels, outputs]: [usize; 3], dtype: DType) {
    let mut draw = |leading: &[usize], rest: &[usize]| sample(random, dtype, &[leading, rest].concat(), false);
    let (x, w) = (draw(&[samples, channels], &geometry.extents), draw(&[outputs, channels], &geometry.size));
    let (gy, b, c) = (draw(&[samples, outputs], &geometry.counts()), draw(&[outputs], &[]), draw(&[channels], &[]));
    let [xs, ws, gys, bs, cs] = [&x, &w, &gy, &b, &c].map(cells);
    let (windows, plane) = (geometry.windows(), geometry.extents.iter().product::<usize>());
    let mut y: Vec<f64> = (0..gys.len()).map(|at| bs[at / windows.len() % outputs]).collect();
    let (mut gx, mut gw) = ((0..xs.len()).map(|at| cs[at / plane % channels]).collect::<Vec<_>>(), vec![0.0; ws.len()]);
    for index in indices(&[samples, outputs, channels, windows.len()]) {
        let &[sample, output, channel, window] = &index[..] else { unreachable!() };
        let at_y = (sample * outputs + output) * windows.len() + window;
        for (tap, position) in windows[window].iter().enumerate() {
            let Some(position) = position else { continue };
            let at_x = (sample * channels + channel) * plane + position;
            let at_w = (output * channels + channel) * windows[window].len() + tap;
            y[at_y] += xs[at_x] * ws[at_w];
            gx[at_x] += gys[at_y] * ws[at_w];
            gw[at_w] += gys[at_y] * xs[at_x];
        }
    }
    let sliding = geometry.sliding();
    assert_cells(x.conv(&w, Some(&b), &sliding).unwrap(), gy.shape(), &y);
    assert_cells(gy.conv_transpose(&w, Some(&c), &sliding, Some(&geometry.extents)).unwrap(), x.shape(), &gx);
    assert_cells(x.conv_grad_w(&gy, w.shape(), &sliding).unwrap(), w.shape(), &gw);
}

#[test]
fn convolutions_agree_with_loops() {
    let mut random = Rng::with_seed(1);
    for dtype in [DType::F16, DType::F32, DType::F64].repeat(8) {
        let (geometry, counts) = (Geometry::random(&mut random, 2), [(); 3].map(|()| random.usize(1..4)));
        check_convolution(&mut random, &geometry, counts, dtype);
    }
    for counts in [[0, 2, 2], [2, 0, 2], [2, 2, 0]] {
        let geometry = Geometry::random(&mut random, 2);
        check_convolution(&mut random, &geometry, counts, DType::F32);
    }
}

#[test]
fn a_large_convolution_is_taken_in_pieces() {
    let mut random = Rng::with_seed(2);
    for (samples, extents) in [(3, vec![14, 14]), (1, vec![1, 515])] {
        let geometry = Geometry { extents, size: vec![3, 3], stride: vec![1, 1], pad: vec![1, 1] };
        check_convolution(&mut random, &geometry, [samples, 57, 1], DType::F32);
    }
}

#[test]
fn the_adjoints_of_convolution_are_its_derivatives() {
    let mut random = Rng::with_seed(3);
    let [x, w, gy] = [[2, 3, 7], [4, 3, 3], [2, 4, 3]].map(|shape| sample(&mut random, DType::F64, &shape, false));
    let convolve = |x: Expr, w: Expr| (x.windows(2, 3, 2).insert_axis(1) * w.insert_axis(2)).sum([2, 4]);
    let [gx, gw] = eval_all(grad([&x, &w], |[x, w]| convolve(x, w) * &gy)).unwrap();
    let sliding = Sliding::default().stride([2]);
    assert_cells(gy.conv_transpose(&w, None, &sliding, None).unwrap(), x.shape(), &cells(gx));
    assert_cells(x.conv_grad_w(&gy, w.shape(), &sliding).unwrap(), w.shape(), &cells(gw));
}

#[test]
fn pooling_agrees_with_loops() {
    let mut random = Rng::with_seed(4);
    for pooling in [Pooling::Max, Pooling::Average, Pooling::AverageWithPadding].repeat(7) {
        let geometry = Geometry::random(&mut random, 0);
        let [x, gy] = [geometry.extents.clone(), geometry.counts()]
            .map(|extents| sample(&mut random, DType::F64, &[&[2, 2], &extents[..]].concat(), false));
        let (xs, gys, mut y, mut gx) = (cells(&x), cells(&gy), Vec::new(), vec![0.0; x.len()]);
        for first in (0..4).map(|channel| channel * x.len() / 4) {
            for window in geometry.windows() {
                let mut read: Vec<usize> = window.iter().flatten().map(|position| first + position).collect();
                if pooling == Pooling::Max {
                    read = vec![read.iter().fold(read[0], |best, &at| if xs[at] > xs[best] { at } else { best })];
                }
                let count = if pooling == Pooling::AverageWithPadding { window.len() } else { read.len() } as f64;
                read.iter().for_each(|&at| gx[at] += gys[y.len()] / count);
                y.push(read.iter().map(|&at| xs[at]).sum::<f64>() / count);
            }
        }
        assert_cells(x.pool(pooling, &geometry.size, &geometry.sliding()).unwrap(), gy.shape(), &y);
        assert_cells(x.pool_backward(&gy, pooling, &geometry.size, &geometry.sliding()).unwrap(), x.shape(), &gx);
    }
}

#[test]
fn the_adjoint_of_pooling_agrees_with_finite_differences() {
    let x = Expr::positions([1, 1, 4, 5]).cast(DType::F64).sin().eval().unwrap();
    let gy = sample(&mut Rng::with_seed(5), DType::F64, &[1, 1, 2, 3], false);
    let sliding = Sliding::default().stride([2]).pad([1]);
    for pooling in [Pooling::Max, Pooling::Average] {
        let loss = |x: Expr| (x.eval().unwrap().pool(pooling, [3], &sliding).unwrap() * &gy).sum(..).item::<f64>();
        let slope = |at| {
            let nudge = Expr::positions(x.shape()).eq(at).choose(1e-4, 0.0);
            (loss(&x + &nudge).unwrap() - loss(&x - &nudge).unwrap()) / 2e-4
        };
        let found = assert_steady(|| x.pool_backward(&gy, pooling, [3], &sliding));
        assert_cells(found, x.shape(), &(0..20).map(slope).collect::<Vec<_>>());
    }
}

#[test]
fn maximum_pooling_keeps_nan_and_never_picks_padding() {
    let (x, sliding) = (Array::from([[[f64::NEG_INFINITY, 9.0, f64::NAN]]]), Sliding::default().pad([1]));
    assert_cells(x.pool(Pooling::Max, [2], &sliding).unwrap(), &[1, 1, 2], &[f64::NEG_INFINITY, f64::NAN]);
    let gx = x.pool_backward(&Array::from([[[1.0, 2.0]]]), Pooling::Max, [2], &sliding).unwrap();
    assert_cells(gx, &[1, 1, 3], &[1.0, 0.0, 2.0]);
}

#[test]
fn batch_normalisation_and_its_adjoint_agree_with_the_formula() {
    let mut random = Rng::with_seed(6);
    let [x, gy] = [(); 2].map(|()| sample(&mut random, DType::F64, &[4, 3, 5], false));
    for (axes, shape) in [(&[0][..], [1, 3, 5]), (&[0, -1], [1, 3, 1])] {
        let [gamma, beta] = [(); 2].map(|()| sample(&mut random, DType::F64, &shape, false));
        let (layer, over) = (BatchNorm::new(axes, 0.25), Over::axes(axes).keep_axes());
        let formula = |[x, gamma, beta]: [Expr; 3]| {
            (&x - x.mean(over.clone())) / (x.var(over.clone()) + 0.25).sqrt() * gamma + beta
        };
        let batch = layer.statistics(&x).unwrap();
        let y = layer.apply(&x, &gamma, &beta.flatten().unwrap(), &batch.mean, &batch.var).unwrap();
        assert_cells(y, x.shape(), &cells(formula([&x, &gamma, &beta].map(Expr::from))));
        let expected = eval_all(grad([&x, &gamma, &beta], |point| formula(point) * &gy)).unwrap();
        for saved in [None, Some([&batch.mean, &batch.inv_std])] {
            for (found, expected) in layer.backward(&x, &gamma, &gy, saved).unwrap().into_iter().zip(&expected) {
                assert_cells(found, expected.shape(), &cells(expected));
            }
        }
    }
}

#[test]
fn running_statistics_take_the_unbiased_variance() {
    let batch = BatchNorm::new([0], 0.0).statistics(&Array::from([[1.0], [5.0]])).unwrap();
    let (mean, var) = (Array::from([1.0]), Array::from([2.0]));
    assert_refused(batch.update_running(Some(&mean), Some(&var.read_only()), 0.5), ErrorKind::ReadOnly, "running_var");
    batch.update_running(Some(&mean), Some(&var), 0.75).unwrap();
    assert_eq!([cells(mean), cells(var)], [[1.5], [3.5]]);
}

#[test]
fn halves_accumulate_in_single_precision() {
    let ones = Array::ones(DType::F16, [1, 1, 5000]).unwrap();
    let (whole, total) = (Sliding::default(), f16::from_f32(5000.0));
    assert_eq!(ones.conv(&ones, None, &whole).unwrap().item(), Ok(total));
    assert_eq!(ones.conv_grad_w(&ones, [1, 1, 1], &whole).unwrap().item(), Ok(total));
    let large = Array::full(DType::F16, [1, 1, 5000], 60000).unwrap();
    assert_eq!(large.pool(Pooling::Average, [5000], &whole).unwrap().item(), Ok(f16::from_f32(60000.0)));
    assert_eq!(BatchNorm::new([2], 0.0).statistics(&large).unwrap().mean.item(), Ok(60000_f32));
}

/// On a GPU whose library convolves, such as CUDA with `RAIDO_GPU_CUDNN=1`, this checks that library.
#[test]
fn layers_stay_on_a_device_and_agree_with_the_cpu() {
    let wanted =
        || std::env::var("RAIDO_TEST_FULL").is_ok_and(|full| full == "1").then(|| Device::named("opencl").ok());
    let Some(device) = raido_array::default_device().unwrap().or_else(|| wanted()?) else {
        return eprintln!("skipped: it needs RAIDO_DEVICE, or RAIDO_TEST_FULL=1 and OpenCL");
    };
    let mut random = Rng::with_seed(7);
    let shapes = [&[2, 3, 7, 6][..], &[4, 3, 3, 3], &[4], &[2, 4, 4, 3]];
    let operands = shapes.map(|shape| sample(&mut random, DType::F32, shape, false));
    let layers = |home: Option<Device>| -> raido_array::Result<Vec<Array>> {
        let [x, w, b, gy] = operands.each_ref().map(|array| array.to_device(None)?.copy()?.to_device(home));
        let (x, w, b, gy, sliding) = (x?, w?, b?, gy?, Sliding::default().stride([2]).pad([1]));
        let (y, layer) = (x.conv(&w, Some(&b), &sliding)?, BatchNorm::new([0, 2, 3], 0.5));
        let batch = layer.statistics(&y)?;
        let mut results = vec![
            gy.conv_transpose(&w, None, &sliding, Some(&[7, 6]))?,
            x.conv_grad_w(&gy, w.shape(), &sliding)?,
            layer.apply(&y, &b, &b, &batch.mean, &batch.var)?,
        ];
        results.extend(layer.backward(&y, &b, &gy, None)?);
        for pooling in [Pooling::Max, Pooling::Average] {
            let pooled = x.pool(pooling, [3], &sliding)?;
            results.extend([x.pool_backward(&pooled, pooling, [3], &sliding)?, pooled]);
        }
        Ok([results, vec![y]].concat())
    };
    for (found, expected) in layers(Some(device)).unwrap().iter().zip(layers(None).unwrap()) {
        assert_eq!([found.device(), expected.device()], [Some(device), None]);
        let is_close = found.to_device(None).unwrap().is_close(&expected, 1e-4, 1e-4).all(..);
        assert_eq!(is_close.item(), Ok(true), "{found} is not {expected}");
    }
}

#[test]
fn layers_name_what_they_refuse() {
    use ErrorKind::{Axis, Limit, Shape, Type};
    let ones = |shape: &[usize]| Array::ones(DType::F16, shape).unwrap();
    let (x, w, plain) = (ones(&[1, 2, 4, 4]), ones(&[3, 2, 2, 2]), Sliding::default());
    assert_refused(x.cast(DType::I32).unwrap().conv(&w, None, &plain), Type, "real floats");
    assert_refused(x.conv(&w.cast(DType::F32).unwrap(), None, &plain), Type, "the weights must be f16");
    assert_refused(x.conv(&ones(&[3, 1, 2, 2]), None, &plain), Shape, "channels");
    assert_refused(x.conv(&ones(&[3, 2, 5, 2]), None, &plain), Shape, "does not fit");
    assert_refused(x.conv(&w, Some(&ones(&[2])), &plain), Shape, "the bias");
    assert_refused(x.conv(&w, None, &plain.clone().stride([0])), ErrorKind::Value, "the stride");
    assert_refused(x.conv(&w, None, &plain.clone().pad([1, 1, 1])), ErrorKind::Value, "2 spatial axes");
    assert_refused(x.conv(&w, None, &plain.clone().pad([usize::MAX])), ErrorKind::Value, "the padding");
    assert_refused(x.conv_grad_w(&x, w.shape(), &plain), Shape, "[1, 3, 3, 3]");
    assert_refused(ones(&[1, 3, 2, 2]).conv_transpose(&w, None, &plain, Some(&[3, 4])), Shape, "[3, 4]");
    assert_refused(ones(&[2, 2]).pool(Pooling::Max, [1], &plain), Shape, "spatial axis");
    assert_refused(ones(&[1; 10]).pool(Pooling::Max, [1], &plain), Limit, "at most 7");
    assert_refused(x.pool(Pooling::Max, [2], &plain.clone().pad([2])), ErrorKind::Value, "only padding");
    assert_refused(BatchNorm::new([0], 0.1).apply(&x, &x, &x, &x, &x), Type, "gamma must be f32");
    assert_refused(BatchNorm::new([4], 0.1).statistics(&x), Axis, "4");
    x.set([0, 0, 0, 0], Value::Masked).unwrap();
    assert_refused(x.conv(&w, None, &plain), ErrorKind::Value, "has a mask");
}
