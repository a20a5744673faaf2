//! Sorting, selection, searching and distinct values.

use std::cmp::Ordering;

use raido_array::{Complex64, Interpolation, Listing, Over, Quantiles, Side, Sorting, lexsort};

use super::*;

/// Numbers, then NaNs, then masked cells.
fn compare(a: &Option<f64>, b: &Option<f64>) -> Ordering {
    let class = |cell: &Option<f64>| cell.map_or(2, |number| u8::from(number.is_nan()));
    class(a).cmp(&class(b)).then(a.partial_cmp(b).unwrap_or(Ordering::Equal))
}

fn stable_order(lane: &[Option<f64>], compare: impl Fn(&Option<f64>, &Option<f64>) -> Ordering) -> Vec<usize> {
    let mut order: Vec<usize> = (0..lane.len()).collect();
    order.sort_by(|&a, &b| compare(&lane[a], &lane[b]));
    order
}

fn check_sort(cells: &Array, axis: isize, sorting: Sorting, compare: fn(&Option<f64>, &Option<f64>) -> Ordering) {
    let (sorted, order) = (cells.sort(sorting).unwrap(), cells.argsort(sorting).unwrap());
    assert_eq!((sorted.dtype(), sorted.shape(), order.shape()), (cells.dtype(), cells.shape(), cells.shape()));
    for ((lane, sorted), order) in lanes(cells, axis).iter().zip(lanes(sorted, axis)).zip(lanes(order, axis)) {
        let expected = stable_order(lane, compare);
        assert_close(&sorted, &expected.iter().map(|&place| lane[place]).collect::<Vec<_>>());
        assert_close(&order, &expected.iter().map(|&place| Some(place as f64)).collect::<Vec<_>>());
    }
}

#[test]
fn every_real_type_sorts_stably_along_any_axis() {
    let mut random = Rng::with_seed(1);
    for dtype in DType::ALL.into_iter().filter(|dtype| !dtype.is_complex()) {
        for (axis, gaps) in [(0, false), (1, true), (-1, false)] {
            check_sort(&sample(&mut random, dtype, &[3, 9, 4], gaps), axis, axis.into(), compare);
        }
    }
    for shape in [[0, 3], [3, 0], [1, 1]] {
        check_sort(&sample(&mut random, DType::F32, &shape, true), 1, 1.into(), compare);
    }
}

#[test]
fn nan_stays_last_in_either_direction() {
    let mut random = Rng::with_seed(2);
    for dtype in [DType::F16, DType::F32, DType::F64, DType::U32, DType::I64] {
        let cells = sample_with_nans(&mut random, &[2, 40], true).cast(dtype).unwrap();
        check_sort(&cells, 1, 1.into(), compare);
        check_sort(&cells, 1, Sorting::along(1).descending(), |a, b| compare(&a.map(|a| -a), &b.map(|b| -b)));
        check_sort(&cells, 1, Sorting::along(1).masked_first(), |a, b| {
            a.is_some().cmp(&b.is_some()).then(compare(a, b))
        });
    }
}

#[test]
fn extreme_values_keep_their_bits() {
    let ordered = [f64::NEG_INFINITY, f64::MIN, -5e-324, -0.0, 0.0, 5e-324, f64::INFINITY, f64::NAN, -f64::NAN];
    let shuffled = Array::from(ordered).take(Array::from([8, 4, 0, 7, 3, 6, 1, 5, 2]), 0).unwrap();
    let bits = |cells: &[f64]| cells.iter().map(|cell| cell.to_bits()).collect::<Vec<_>>();
    assert_eq!(bits(&shuffled.sort(0).unwrap().to_vec().unwrap()), bits(&ordered));
    assert_eq!(Array::from([u64::MAX, 0, 1 << 63]).sort(0).unwrap().to_vec::<u64>().unwrap(), [0, 1 << 63, u64::MAX]);
    assert_eq!(indices(Array::from([i64::MAX, i64::MIN, 0]).argsort(0)), [1, 2, 0].map(Some));

    let zeros = Array::from([0.0, -0.0]);
    assert_eq!(indices(zeros.argsort(0)), [0, 1].map(Some));
    assert_eq!(indices(zeros.argsort(Sorting::along(0).signed_zeros())), [1, 0].map(Some));
}

#[test]
fn long_and_many_lanes_are_shared_among_threads() {
    let mut random = Rng::with_seed(3);
    let cells: Vec<f64> = (0..40_000).map(|_| random.f64() - 0.5).collect();
    for shape in [[1, 40_000], [100, 400]] {
        with_threads(3, || check_sort(&Array::from_slice(&cells, shape).unwrap(), 1, 1.into(), compare));
    }
}

#[test]
fn complex_numbers_and_several_keys_sort_lexically() {
    let ordered =
        [(1.0, -1.0), (1.0, 2.0), (2.0, 0.0), (0.0, f64::NAN), (f64::NAN, 0.0)].map(|(re, im)| Complex64::new(re, im));
    let sorted = Array::from(ordered).flip(0).unwrap().sort(..).unwrap();
    assert_eq!(format!("{:?}", sorted.to_vec::<Complex64>().unwrap()), format!("{ordered:?}"));
    let keys = [Array::from([1, 0, 1, 0]), Array::from([0.5, 0.5, 0.25, 0.5])];
    assert_eq!(indices(lexsort(&keys, 0)), [1, 3, 2, 0].map(Some));
    assert_refused(lexsort([&keys[0], &Array::from([1])], 0), ErrorKind::Shape, "[4] and [1]");
}

#[test]
fn partitions_put_their_ranks_in_place() {
    let mut random = Rng::with_seed(4);
    for (gaps, sorting) in
        [(false, Sorting::along(0)), (true, Sorting::along(0)), (true, Sorting::along(0).masked_first())]
    {
        let cells = (sample(&mut random, DType::F32, &[700], gaps) * 7 + Expr::positions([700]) % 50).eval().unwrap();
        let ranks = [-1, 3, 350];
        let by_index = cells.take(cells.argpartition(ranks, sorting).unwrap(), 0).unwrap();
        let sorted = numbers(cells.sort(sorting));
        for partitioned in [cells.partition(ranks, sorting).unwrap(), by_index] {
            for rank in [699, 3, 350] {
                assert_eq!(numbers(&partitioned)[rank], sorted[rank]);
                assert_eq!(numbers(partitioned.slice(raido_array::s![..rank]).unwrap().sort(sorting)), sorted[..rank]);
            }
        }
    }
    assert_refused(Array::from([1, 2]).partition([2], 0), ErrorKind::Index, "rank 2");
    assert_refused(Array::from([1, 2]).sort(1), ErrorKind::Axis, "1");
}

#[test]
fn quantiles_follow_each_method() {
    use Interpolation::*;
    let mut random = Rng::with_seed(5);
    for (method, dtype) in
        [(Linear, DType::I8), (Lower, DType::U64), (Higher, DType::F32), (Nearest, DType::I32), (Midpoint, DType::F64)]
    {
        let (cells, fractions) = (sample(&mut random, dtype, &[6, 8], true), [0.0, 0.3, 0.5, 1.0]);
        let found = cells.quantile(Quantiles::at(fractions).by(method), 0).unwrap();
        assert_eq!((found.dtype(), found.shape()), (if method == Linear { DType::F64 } else { dtype }, &[4, 8][..]));
        for (lane, found) in lanes(&cells, 0).into_iter().zip(lanes(found, 0)) {
            let mut present: Vec<f64> = lane.into_iter().flatten().collect();
            present.sort_by(f64::total_cmp);
            let expected = fractions.map(|fraction| {
                let place = fraction * present.len().checked_sub(1)? as f64;
                let (low, high) = (present[place.floor() as usize], present[place.ceil() as usize]);
                Some(match method {
                    Linear => low + (high - low) * place.fract(),
                    Lower => low,
                    Higher => high,
                    Nearest => present[place.round_ties_even() as usize],
                    Midpoint => (low + high) / 2.0,
                })
            });
            assert_close(&found, &expected);
        }
    }
}

#[test]
fn quantiles_take_policies_and_several_axes() {
    let cells = Array::from([1.0, f64::NAN, 4.0, 2.0]);
    assert_close(&numbers(cells.median(..)), &[Some(f64::NAN)]);
    assert_close(&numbers(cells.median(Over::all().skip_nan())), &[Some(2.0)]);
    assert_close(&numbers(cells.median(Over::all().skip_nan().min_count(4))), &[None]);
    assert_close(&numbers(cells.percentile(Quantiles::at(50.0).nan_is_greatest(), 0)), &[Some(3.0)]);
    assert_close(&numbers(Array::from([f64::NEG_INFINITY, 1.0]).quantile(0.25, 0)), &[Some(f64::NEG_INFINITY)]);
    assert_close(&numbers(Array::from([f64::MAX, f64::MAX / 2.0]).median(0)), &[Some(f64::MAX * 0.75)]);
    assert_close(&numbers(Array::zeros(DType::I32, [2, 0]).unwrap().median(1)), &[None, None]);

    let medians = Expr::positions([2, 3, 2]).median(Over::axes([0, 2]).keep_axes()).unwrap();
    assert_eq!((medians.shape(), numbers(&medians)), (&[1, 3, 1][..], [3.5, 5.5, 7.5].map(Some).to_vec()));
    assert_refused(cells.percentile([50.0, 101.0], 0), ErrorKind::Value, "101");
    assert_refused(cells.quantile(f64::NAN, 0), ErrorKind::Value, "NaN");
    assert_refused(cells.cast(DType::Complex64).unwrap().median(0), ErrorKind::Type, "complex64");
}

#[test]
fn searches_agree_with_a_scan_of_each_lane() {
    type Model<'a> = dyn Fn(&[Option<f64>], f64) -> Option<usize> + 'a;
    let mut random = Rng::with_seed(6);
    for length in [0, 1, 2, 7, 8, 13] {
        let cells = sample_with_nans(&mut random, &[3, length], true);
        let wanted = (sample_with_nans(&mut random, &[3, 12], true) / 2).eval().unwrap();
        let (sorted, cell_lanes) = (cells.sort(1).unwrap(), lanes(&cells, 1));
        let check = |found: Result<Array>, model: &Model| {
            for (row, (wanted, found)) in lanes(&wanted, 1).into_iter().zip(lanes(found, 1)).enumerate() {
                let lane = cell_lanes.get(row).map_or(&[][..], |lane| lane);
                let expected: Vec<_> = wanted.iter().map(|&value| Some(model(lane, value?)? as f64)).collect();
                assert_close(&found, &expected);
            }
        };
        let count = |lane: &[Option<f64>], value, test: fn(Ordering) -> bool| {
            lane.iter().filter(|cell| test(compare(cell, &Some(value)))).count()
        };
        check(sorted.searchsorted(&wanted, Side::Left), &|lane, value| Some(count(lane, value, Ordering::is_lt)));
        check(sorted.searchsorted(&wanted, Side::Right), &|lane, value| Some(count(lane, value, Ordering::is_le)));
        check(sorted.find_sorted(&wanted), &|lane, value| {
            lane.contains(&Some(value)).then(|| count(lane, value, Ordering::is_lt))
        });
        check(cells.find(&wanted), &|lane, value| lane.iter().position(|&cell| cell == Some(value)));
        check(cells.find_nearest(&wanted), &|lane, value| {
            let near = lane.iter().enumerate().filter_map(|(place, &cell)| Some(((cell? - value).abs(), cell?, place)));
            near.filter(|near| !near.0.is_nan()).min_by(|a, b| a.partial_cmp(b).unwrap()).map(|near| near.2)
        });
    }
}

#[test]
fn one_lane_is_searched_for_values_of_any_shape_and_type() {
    let sorted = Array::from([10_u8, 20, 250]);
    let found = assert_steady(|| sorted.searchsorted(Array::from([[-1.0, 10.5], [250.0, 300.0]]), Side::Left));
    assert_eq!((found.shape(), indices(&found)), (&[2, 2][..], [0, 1, 2, 3].map(Some).to_vec()));
    assert_eq!(indices(sorted.searchsorted(1000, Side::Left)), [Some(3)]);
    assert_eq!(indices(sorted.find_sorted(10.5)), [None]);
    assert_eq!(indices(Array::from([false, true]).find(5)), [None]);
    assert_eq!(indices(Array::from([0.1_f32]).find(0.1)), [Some(0)]);
    assert_eq!(indices(Array::from([i64::MIN, i64::MAX]).find_nearest(1)), [Some(1)]);

    let cells = Array::from_options(&[Some(20), None, Some(7)], [3]).unwrap();
    assert_eq!(cells.is_in(&sorted).unwrap().to_options::<bool>().unwrap(), [Some(true), None, Some(false)]);
    assert_eq!(sorted.is_in(&cells).unwrap().to_vec::<bool>().unwrap(), [false, true, false]);
}

#[test]
fn distinct_values_rebuild_the_array() {
    let mut random = Rng::with_seed(7);
    for (shape, gaps) in [([5, 8], true), ([5, 8], false), ([0, 2], false), ([1, 1], true)] {
        let array = sample_with_nans(&mut random, &shape, gaps);
        let cells = numbers(&array);
        let place_of = |cell, among: &[Option<f64>]| among.iter().position(|other| compare(&cell, other).is_eq());
        let mut distinct: Vec<_> = (0..cells.len())
            .filter(|&at| cells[at].is_some() && place_of(cells[at], &cells) == Some(at))
            .map(|at| cells[at])
            .collect();
        for listing in [Listing::FirstSeen, Listing::Sorted] {
            let found = array.unique_all(listing).unwrap();
            let each = |model: &dyn Fn(Option<f64>) -> Option<usize>, of: &[Option<f64>]| {
                of.iter().map(|&cell| Some(model(cell)? as i64)).collect::<Vec<_>>()
            };
            assert_close(&numbers(found.values), &distinct);
            assert_eq!(indices(found.first), each(&|value| place_of(value, &cells), &distinct));
            assert_eq!(
                indices(found.counts),
                each(&|value| Some(cells.iter().filter(|cell| compare(cell, &value).is_eq()).count()), &distinct)
            );
            assert_eq!(
                (found.inverse.shape(), indices(&found.inverse)),
                (&shape[..], each(&|cell| place_of(cell, &distinct), &cells))
            );
            distinct.sort_by(compare);
        }
        assert_close(&numbers(array.unique()), &distinct);
    }
}
