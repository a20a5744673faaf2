//! Counts of labels, histograms and scatters.

use raido_array::{Bins, Complex64, Random, Reduction, histogram_nd, s};

use super::*;

#[test]
fn labels_of_any_width_are_counted_and_weighed() {
    let mut random = Rng::with_seed(1);
    for dtype in DType::ALL.into_iter().filter(|dtype| !dtype.is_inexact()) {
        let labels = sample(&mut random, DType::U8, &[5, 9], true).cast(dtype).unwrap();
        let weights = sample(&mut random, DType::F32, &[5, 9], true);
        let length = numbers(&labels).into_iter().flatten().fold(0.0, f64::max) as usize + 1;
        let (mut counts, mut sums) = (vec![0; length], vec![0.0; length]);
        for (label, weight) in numbers(&labels).into_iter().zip(numbers(&weights)) {
            let Some(label) = label else { continue };
            counts[label as usize] += 1;
            sums[label as usize] += weight.unwrap_or(0.0) as f32;
        }
        assert_eq!(labels.bincount(1).unwrap().to_vec::<i64>().unwrap(), counts);
        assert_eq!(labels.bincount_weighted(&weights, 0).unwrap().to_vec::<f32>().unwrap(), sums);
        assert_eq!(labels.bincount(20).unwrap().shape(), [20]);
    }
    assert_eq!(indices(Array::zeros(DType::I8, [0]).unwrap().bincount(0)), []);
    assert_eq!(indices(Array::from_options(&[None::<i8>], [1]).unwrap().bincount(2)), [Some(0); 2]);
    let weights = Array::from([Complex64::new(1.0, 2.0); 2]);
    assert_eq!(values(Array::from([0, 0]).bincount_weighted(weights, 0)), [Complex64::new(2.0, 4.0).into()]);
}

#[test]
fn bad_labels_are_refused() {
    assert_refused(Array::from([1_i8, -3]).bincount(0), ErrorKind::Value, "-3");
    assert_refused(Array::from([1_i8, -3]).bincount(300), ErrorKind::Value, "-3");
    assert_refused(Array::from([1.0]).bincount(5), ErrorKind::Type, "f64");
    assert_refused(Array::from([u64::MAX]).bincount(0), ErrorKind::Memory, "");
    assert_refused(Array::from([1_i64 << 50]).bincount(0), ErrorKind::Memory, "");
    assert_refused(Array::from([1]).bincount_weighted(Array::from([1, 2]), 0), ErrorKind::Shape, "[1] and [2]");
}

#[test]
fn a_label_that_the_sample_misses_is_still_counted_or_refused() {
    let labels = (Expr::positions([70_000]) % 7).cast(DType::I16).eval().unwrap();
    assert_eq!(assert_steady(|| labels.bincount(0)).to_vec::<i64>().unwrap(), [10_000; 7]);
    labels.set([1], 900).unwrap();
    let counts = labels.bincount(0).unwrap().to_vec::<i64>().unwrap();
    assert_eq!((counts.len(), counts[1], counts[900]), (901, 9999, 1));
    labels.set([1], -1).unwrap();
    assert_refused(labels.bincount(0), ErrorKind::Value, "-1");
}

#[test]
fn weighted_sums_do_not_depend_on_the_tier_or_the_threads() {
    let weights = 1.0 / (Expr::positions([100_001]) + 1);
    let labels = Expr::positions([100_001]) % 5;
    let sums = assert_steady(|| labels.bincount_weighted(&weights, 0));
    assert_close(&numbers(sums.sum(..)), &numbers(weights.sum(..)));
}

#[test]
fn histograms_agree_with_their_own_edges() {
    let tenths = Expr::positions([60]) / 10 - 2.0;
    let cells = tenths.eq(0.5).choose(f64::NAN, &tenths).masked_where(tenths.eq(1.5)).eval().unwrap();
    let divisions =
        [Bins::uniform(30, -1.0, 2.0), Bins::uniform(7, -0.3, 0.4), Bins::edges(Array::from([-1, 0, 0, 3])), 59.into()];
    for (bins, is_open) in divisions.into_iter().flat_map(|bins| [(bins.clone(), false), (bins.right_open(), true)]) {
        let histogram = cells.histogram(bins, ..).unwrap();
        let edges = histogram.edges[0].to_vec::<f64>().unwrap();
        let mut expected = vec![0; edges.len() + 1];
        for value in numbers(&cells).into_iter().flatten().filter(|value| !value.is_nan()) {
            let on_top = usize::from(!is_open && Some(&value) == edges.last());
            expected[edges.iter().filter(|&&edge| edge <= value).count() - on_top] += 1;
        }
        assert_eq!(histogram.with_outliers.to_vec::<i64>().unwrap(), expected);
        assert_eq!(histogram.counts.to_vec::<i64>().unwrap(), expected[1..edges.len()]);
    }
    let unbounded = Bins::edges(Array::from([f64::NEG_INFINITY, 0.0, f64::INFINITY]));
    let infinities = Array::from([f64::INFINITY, f64::NEG_INFINITY, 1.0]);
    assert_eq!(indices(infinities.histogram(unbounded, ..).unwrap().with_outliers), [0, 1, 2, 0].map(Some));
    assert_eq!(indices(infinities.histogram(1, ..).unwrap().with_outliers), [1, 1, 1].map(Some));
}

#[test]
fn joint_histograms_have_an_axis_for_each_variable_after_those_that_remain() {
    let mut random = Random::new(2);
    let [x, y, weights] = [(); 3].map(|()| random.uniform(DType::F64, [200, 2]).eval().unwrap());
    let variables =
        [(x.lazy(), Bins::uniform(2, 0.0, 1.0)), (y.lazy(), Bins::edges(Array::from([0.0, 0.25, 0.5, 0.75])))];
    let sums = assert_steady(|| Ok(histogram_nd(&variables, Some(weights.lazy()), 0)?.counts));
    assert_eq!(sums.shape(), [2, 2, 3]);
    let inside = x.ge(0.5) & y.ge(0.25) & y.lt(0.5);
    assert_close(&numbers(sums.slice(s![.., 1, 1])), &numbers((inside * weights).sum(0)));
}

#[test]
fn bad_bins_are_refused() {
    let cells = Array::from([1.0]);
    for bins in
        [0.into(), Bins::uniform(3, 1.0, 1.0), Bins::uniform(3, 0.0, f64::NAN), Bins::uniform(usize::MAX, 0.0, 1.0)]
    {
        assert_refused(cells.histogram(bins, ..), ErrorKind::Value, "cannot be divided");
    }
    assert_refused(cells.histogram(Bins::edges(Array::from([1, 0])), ..), ErrorKind::Value, "decrease");
    assert_refused(cells.histogram(Bins::edges(&cells), ..), ErrorKind::Shape, "two or more");
}

#[test]
fn scatters_combine_every_value_through_views_and_masks() {
    let mut random = Rng::with_seed(3);
    type Combine = fn(f64, f64) -> f64;
    let reductions: [(_, Combine); 4] = [
        (Reduction::Sum, |a, b| a + b),
        (Reduction::Product, |a, b| a * b),
        (Reduction::Min, f64::min),
        (Reduction::Max, f64::max),
    ];
    for (reduction, combine) in reductions {
        for (dtype, rows) in [(DType::I32, 3), (DType::F64, 200)] {
            let target = sample(&mut random, dtype, &[rows, 3], true);
            let [positions, values] = [DType::I8, DType::I16].map(|dtype| sample(&mut random, dtype, &[20], true));
            let mut expected = numbers(&target);
            for pair in numbers(&positions).into_iter().zip(numbers(&values)) {
                let (Some(position), Some(value)) = pair else { continue };
                let cell = &mut expected[position.rem_euclid(3.0 * rows as f64) as usize];
                *cell = cell.map(|old| combine(old, value));
            }
            target.scatter_reduce(positions, values, reduction).unwrap();
            assert_close(&numbers(target), &expected);
        }
    }
}

#[test]
fn a_refused_scatter_changes_nothing() {
    let target = Array::from([1_u8, 2]);
    assert_refused(target.scatter_reduce(Array::from([0, 2]), 1, Reduction::Sum), ErrorKind::Index, "index 2");
    assert_refused(target.scatter_reduce(0, 300, Reduction::Sum), ErrorKind::Value, "300");
    assert_refused(target.scatter_reduce(0, 1, Reduction::Mean), ErrorKind::Value, "Mean");
    assert_refused(target.read_only().scatter_reduce(0, 1, Reduction::Sum), ErrorKind::ReadOnly, "read-only");
    assert_eq!(target.to_vec::<u8>().unwrap(), [1, 2]);
}
