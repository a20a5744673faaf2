//! Windows, blocks, groups and the filling of gaps.

use raido_array::{Boundary, GapFill, Grouping, Over, Pieces, Reduction, Ties};

use super::*;

/// Checks each statistic against that of the listed pieces, all of whose cells may be masked.
#[track_caller]
fn check(pieces: &Pieces, members: &[Vec<f64>]) {
    let mean = |cells: &[f64]| cells.iter().sum::<f64>() / cells.len() as f64;
    let compare = |found: Expr, model: &dyn Fn(&[f64]) -> f64| {
        let expected = members.iter().map(|cells| (!cells.is_empty()).then(|| model(cells)));
        assert_close(&numbers(found), &expected.collect::<Vec<_>>());
    };
    compare(pieces.sum(), &|cells| cells.iter().sum());
    compare(pieces.prod(), &|cells| cells.iter().product());
    compare(pieces.mean(), &mean);
    compare(pieces.min(), &|cells| cells.iter().copied().fold(f64::MAX, f64::min));
    compare(pieces.max(), &|cells| cells.iter().copied().fold(f64::MIN, f64::max));
    compare(pieces.var(), &|cells| mean(&cells.iter().map(|cell| (cell - mean(cells)).powi(2)).collect::<Vec<_>>()));
    compare(pieces.first(), &|cells| cells[0]);
    compare(pieces.last(), &|cells| cells[cells.len() - 1]);
    compare(pieces.weighted_mean(2), &mean);
    let distinct = |cells: &Vec<f64>| (0..cells.len()).filter(|&at| !cells[..at].contains(&cells[at])).count() as i64;
    assert_eq!(indices(pieces.count_distinct()), members.iter().map(distinct).map(Some).collect::<Vec<_>>());
    compare(pieces.median(), &|cells| {
        let mut sorted = cells.to_vec();
        sorted.sort_by(f64::total_cmp);
        (sorted[cells.len() / 2] + sorted[(cells.len() - 1) / 2]) / 2.0
    });
    assert_eq!(indices(pieces.count()), members.iter().map(|cells| Some(cells.len() as i64)).collect::<Vec<_>>());
}

/// The present cells of a table within a rectangle, which may reach beyond it.
fn rectangle(table: &[Vec<Option<f64>>], rows: std::ops::Range<isize>, columns: std::ops::Range<isize>) -> Vec<f64> {
    let cell = |row: isize, column: isize| *table.get(row as usize)?.get(column as usize)?;
    rows.flat_map(|row| columns.clone().filter_map(move |column| cell(row, column))).collect()
}

#[test]
fn windows_and_blocks_reduce_their_own_cells() {
    let cells = sample(&mut Rng::with_seed(1), DType::I16, &[5, 7], true);
    let table = lanes(&cells, 1);
    let grid =
        |rows: isize, columns: isize| (0..rows).flat_map(move |row| (0..columns).map(move |column| (row, column)));
    for [down, across] in [[-1..=1, -2..=0], [0..=0, 1..=3], [-9..=-4, 0..=0], [0..=0, 0..=0]] {
        let around = |(row, column)| {
            rectangle(
                &table,
                row + down.start()..row + down.end() + 1,
                column + across.start()..column + across.end() + 1,
            )
        };
        let members: Vec<_> = grid(5, 7).map(around).collect();
        check(&cells.rolling([down, across], Boundary::MASKED), &members);
    }
    let whole: Vec<_> = grid(4, 5).map(|(row, column)| rectangle(&table, row..row + 2, column..column + 3)).collect();
    check(&cells.rolling([0..=1, -1..=1], None), &whole);
    let tiles: Vec<_> =
        grid(3, 3).map(|(row, column)| rectangle(&table, 2 * row..2 * row + 2, 3 * column..3 * column + 3)).collect();
    check(&cells.blocks([2, 3]), &tiles);
}

#[test]
fn wide_windows_agree_with_folding_each_one() {
    use Reduction::*;
    let mut random = Rng::with_seed(4);
    let policies: [fn(Pieces) -> Pieces; 4] =
        [|pieces| pieces, Pieces::skip_nan, |pieces| pieces.nan_loses().min_count(30), |pieces| pieces.ddof(1)];
    for (case, [down, across]) in [[0..=0, -50..=49], [-100..=0, 0..=1], [0..=0, 40..=139]].into_iter().enumerate() {
        let shape = if case == 1 { [230, 4] } else { [4, 230] };
        let cells = sample(&mut random, DType::F64, &shape, case != 1);
        let cells = Expr::positions(shape).eq(700).choose(f64::NAN, cells).eval().unwrap();
        let windows = cells.rolling([down, across], (case != 1).then_some(Boundary::MASKED));
        for (number, reduction) in [Sum, Mean, Min, Max, Count].into_iter().enumerate() {
            let windows = policies[(case + number) % policies.len()](windows.clone());
            let [fast, slow] =
                [windows.clone(), windows.weighted(1)].map(|pieces| pieces.reduce(reduction).eval().unwrap());
            assert_eq!((fast.dtype(), fast.has_mask()), (slow.dtype(), slow.has_mask()));
            assert_close(&numbers(fast), &numbers(slow));
        }
    }
    // Folding each of these windows would visit 10^10 cells.
    let sums = Array::ones(DType::U8, [200_000]).unwrap().rolling([0..=99_999], None).sum();
    assert!(sums.eq(100_000).all(..).item::<bool>().unwrap());
}

#[test]
fn a_nan_that_loses_still_counts() {
    let cells = Array::from_options(&[Some(f64::NAN), None, Some(f64::NAN), Some(2.0), None, None], [3, 2]).unwrap();
    assert_close(&numbers(cells.min(Over::axes(1).nan_loses())), &[Some(f64::NAN), Some(2.0), None]);
}

#[test]
fn ranges_roots_and_weighted_means() {
    let cells = Array::from([[3i8, -4], [100, 100]]);
    assert_eq!(values(cells.ptp(1)), [7, 0].map(Value::Int));
    assert_eq!(numbers(cells.rms(1)), [12.5f64.sqrt(), 100.0].map(Some));
    assert_eq!(numbers(cells.weighted_mean(Array::from([[3i8, 1], [2, -2]]), 1)), [Some(1.25), None]);
}

#[test]
fn a_grouping_keeps_each_group_to_itself() {
    let listed = |cells: &[Option<i64>]| Array::from_options(cells, [cells.len()]).unwrap();
    let groups = Grouping::new(listed(&[Some(9), Some(2), Some(9), None, Some(2), Some(9)])).unwrap();
    let cells = listed(&[Some(5), None, Some(5), Some(1), Some(7), Some(3)]);
    let sums = assert_steady(|| groups.scan(&cells, Reduction::Sum, ..));
    assert_eq!(indices(sums), [Some(5), Some(0), Some(10), None, Some(7), Some(13)]);
    assert_eq!(indices(groups.lag(&cells, 1)), [None, None, Some(5), None, None, Some(5)]);
    assert_eq!(indices(groups.ranks(&cells, true, Ties::Dense)), [Some(0), None, Some(0), None, Some(0), Some(1)]);
    assert_eq!(indices(groups.fill_gaps(&cells, GapFill::Backward))[1], Some(7));
    assert_eq!(indices(groups.argsort(&cells)), [4, 1, 5, 0, 2].map(Some));
    assert_eq!(indices(groups.members()), [1, 4, 0, 2, 5].map(Some));
}

#[test]
fn equal_slices_share_a_label() {
    let rows = Array::from([[1.0, f64::NAN, 3.0], [1.0, 2.0, 3.0], [1.0, f64::NAN, 3.0], [1.0, 2.0, 4.0]]);
    assert_eq!(indices(rows.label_slices(0)), [0, 1, 0, 2].map(Some));
    assert_eq!(indices(rows.masked_invalid().label_slices(0)), [0, 1, 0, 2].map(Some));
}

#[test]
fn quantiles_of_many_windows_are_found_in_slabs() {
    let found = Expr::positions([3000]).rolling([0..=100], None).quantile([0.0, 0.5]);
    assert_eq!(numbers(found), numbers(Expr::positions([2900]) + Array::from([[0], [50]])));
}

#[test]
fn windows_take_boundaries_weights_and_policies() {
    let cells = Array::from([1.0, 2.0, f64::NAN, 8.0]);
    assert_close(
        &numbers(cells.rolling([-1..=1], Boundary::Nearest).skip_nan().sum()),
        &[4.0, 3.0, 10.0, 16.0].map(Some),
    );
    assert_close(
        &numbers(cells.rolling([-1..=0], Boundary::MASKED).skip_nan().min_count(2).sum()),
        &[None, Some(3.0), None, None],
    );
    let slopes = Array::from([1, 4, 9]).rolling([-1..=1], Boundary::fill(0)).weighted(Array::from([-1, 0, 1])).sum();
    assert_eq!(indices(slopes), [4, 8, -4].map(Some));

    let empty = Array::zeros(DType::F32, [0, 2]).unwrap();
    assert_eq!(empty.rolling([-1..=1, 0..=1], Boundary::Nearest).mean().eval().unwrap().shape(), [0, 2]);
    assert_eq!(empty.blocks([3, 3]).max().eval().unwrap().shape(), [0, 1]);
    assert_refused(cells.blocks([0]).sum().eval(), ErrorKind::Value, "no cells");
    assert_refused(cells.blocks([1, 1]).sum().eval(), ErrorKind::Axis, "[4]");
    assert_refused(cells.rolling([0..=4], None).sum().eval(), ErrorKind::Shape, "does not fit");
    assert_refused(cells.rolling([isize::MIN..=isize::MAX], Boundary::MASKED).sum().eval(), ErrorKind::Memory, "");
}

#[test]
fn groups_reduce_their_own_cells_along_either_axis() {
    let mut random = Rng::with_seed(2);
    let (cells, labels) =
        (sample(&mut random, DType::F64, &[30, 3], true), sample(&mut random, DType::U8, &[30], true));
    let (columns, label_of) = (lanes(&cells, 0), numbers(&labels));
    let group = |label: usize, column: usize| {
        (0..30).filter(|&row| label_of[row] == Some(label as f64)).filter_map(|row| columns[column][row]).collect()
    };
    check(&cells.group_by(&labels, 0, 11), &(0..33).map(|at| group(at / 3, at % 3)).collect::<Vec<_>>());
    check(
        &cells.transpose().unwrap().group_by(&labels, 1, 11),
        &(0..33).map(|at| group(at % 11, at / 11)).collect::<Vec<_>>(),
    );
    assert_eq!(cells.group_by(&labels, 0, 11).quantile([0.1, 0.9]).shape().unwrap(), [2, 11, 3]);
    assert_steady(|| (&cells / 3).group_by(&labels, 0, 0).ddof(1).std().eval());
}

#[test]
fn an_empty_group_has_a_sum_and_no_mean() {
    let cells = Array::from([5, 1, 1, 7]);
    let groups = cells.group_by(Array::from([2, 2, 2, 0]), 0, 0);
    assert_eq!(indices(groups.sum()), [7, 0, 7].map(Some));
    assert_eq!(numbers(groups.mean()), [Some(7.0), None, Some(7.0 / 3.0)]);
    assert_eq!(indices(groups.reduce(Reduction::ArgMin)), [Some(3), None, Some(1)]);
    assert_eq!(numbers(groups.ddof(1).var().round()), [None, None, Some(5.0)]);
    let unlabelled = cells.group_by(cells.masked_where(true), 0, 0);
    assert_eq!((numbers(unlabelled.var()), numbers(unlabelled.median())), (vec![], vec![]));
    assert_refused(cells.group_by(-&cells, 0, 0).sum().eval(), ErrorKind::Value, "-7");
    assert_refused(cells.group_by(Array::from([0]), 0, 0).sum().eval(), ErrorKind::Shape, "[1]");
}

#[test]
fn gaps_are_filled_from_their_nearest_neighbours() {
    let mut random = Rng::with_seed(3);
    for (axis, dtype, shape) in [(0, DType::U8, [9, 12]), (1, DType::F64, [12, 9]), (1, DType::I32, [2, 0])] {
        let cells =
            sample(&mut random, dtype, &shape, true).masked_where(sample(&mut random, DType::Bool, &shape, false));
        for fill in [GapFill::Forward, GapFill::Backward, GapFill::Linear] {
            for (lane, filled) in lanes(&cells, axis).into_iter().zip(lanes(cells.fill_gaps(fill, axis), axis)) {
                let known = |place: usize| Some((place as f64, lane[place]?));
                let expected = (0..lane.len()).map(|place| {
                    let (before, after) = ((0..place).rev().find_map(known), (place..lane.len()).find_map(known));
                    lane[place].or_else(|| match fill {
                        GapFill::Forward => Some(before?.1),
                        GapFill::Backward => Some(after?.1),
                        GapFill::Linear => Some(
                            before?.1 + (after?.1 - before?.1) * (place as f64 - before?.0) / (after?.0 - before?.0),
                        ),
                    })
                });
                assert_close(&filled, &expected.collect::<Vec<_>>());
            }
        }
    }
}
