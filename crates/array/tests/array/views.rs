//! Views of arrays and of expressions.

use raido_array::*;

use crate::tiers::{assert_refused, assert_shows, counting, in_both_tiers};

/// Checks a view of stored cells, and the same view of computed ones.
macro_rules! assert_view {
    ($array:ident $(. $view:ident($($argument:expr),*))+, $expected:expr) => {
        assert_shows(Ok(&$array).cloned()$(.and_then(|view| view.$view($($argument),*)))+, $expected);
        assert_shows((&$array + 0)$(.$view($($argument),*))+, $expected);
    };
}

#[test]
fn strided_views() {
    in_both_tiers(|| {
        let a = counting(&[3, 4]);
        assert_view!(a.slice(s![1.., ..;-2]), "[[7, 5], [11, 9]]");
        assert_view!(a.slice(s![Rest, -1, NewAxis]), "[[3], [7], [11]]");
        assert_view!(a.slice(s![0, 1..=-1]), "[1, 2, 3]");
        assert_view!(a.slice(s![0, 2..=0;-1]), "[2, 1, 0]");
        assert_view!(a.slice(s![5.., ..]), "[]");
        assert_view!(a.slice(s![2, 3]), "11");
        assert_view!(a.transpose().flip(1).slice(s![..2]), "[[8, 4, 0], [9, 5, 1]]");
        assert_view!(a.diagonal(1, [0, 1]), "[1, 6, 11]");
        assert_view!(a.diagonal(-2, [0, 1]), "[8]");
        assert_view!(a.slice(s![1]).windows(0, 2, 2), "[[4, 5], [6, 7]]");
        assert_view!(a.slice(s![.., ..1]).broadcast_to([1, 3, 2]), "[[[0, 0], [4, 4], [8, 8]]]");
        assert_view!(a.transpose().reshape([2, INFER]).slice(s![1]), "[2, 6, 10, 3, 7, 11]");
        Ok(())
    });
}

#[test]
fn a_reshape_keeps_strides_where_they_suffice() -> Result<()> {
    let a = counting(&[4, 6]);
    assert_eq!(a.slice(s![.., ..;2])?.reshape([2, 6])?.strides(), Some(&[12, 2][..]));
    assert_eq!(a.transpose()?.reshape([2, 3, 4])?.strides(), Some(&[3, 1, 6][..]));
    assert_eq!(a.transpose()?.flatten()?.strides(), None);
    Ok(())
}

#[test]
fn gathering_views() {
    in_both_tiers(|| {
        let (a, v, picks) = (counting(&[3, 4]), counting(&[4]), Array::from([2, -1]));
        assert_view!(a.take(&picks, 1), "[[2, 3], [6, 7], [10, 11]]");
        assert_view!(a.take(Array::from([[1u8], [0]]), 0), "[[[4, 5, 6, 7]], [[0, 1, 2, 3]]]");
        assert_view!(a.at([&picks, &picks]), "[10, 11]");
        assert_view!(a.grid([&Array::from([0, 1]), &picks]), "[[2, 3], [6, 7]]");
        assert_view!(a.take_along(Array::from([[0], [2], [1]]), 1), "[[0], [6], [9]]");
        assert_view!(a.select((&a % 5).eq(0)), "[0, 5, 10]");
        assert_view!(a.select(Array::from([false, false, true])), "[[8, 9, 10, 11]]");
        assert_view!(v.take(Array::from_options(&[Some(1), None], [2]), 0), "[1, _]");
        assert_view!(v.roll(5, 0), "[3, 0, 1, 2]");
        assert_view!(v.shift([-1], Boundary::MASKED), "[1, 2, 3, _]");
        assert_view!(v.shift([isize::MAX], Boundary::fill(9)), "[9, 9, 9, 9]");
        assert_view!(v.pad([(2, 4)], Boundary::Reflect), "[2, 1, 0, 1, 2, 3, 2, 1, 0, 1]");
        assert_view!(v.pad([(1, 1)], Boundary::Nearest), "[0, 0, 1, 2, 3, 3]");
        assert_view!(v.slice(s![..0]).pad([(1, 1)], Boundary::fill(7)), "[7, 7]");
        assert_view!(v.tile([2]).repeat(2, 0).slice(s![5..10]), "[2, 3, 3, 0, 0]");
        Ok(())
    });
}

#[test]
fn an_array_fixes_its_indices_and_an_expression_reads_them_late() -> Result<()> {
    let (a, picks) = (Array::from([10, 20, 30]), Array::from([0]));
    let (fixed, live) = (a.take(&picks, 0)?, a.lazy().take(&picks, 0));
    picks.assign(2)?;
    a.update(|a| a + 1)?;
    assert_shows(fixed, "[11]");
    assert_shows(live, "[31]");
    Ok(())
}

#[test]
fn closures_make_stencils_and_arrays() {
    in_both_tiers(|| {
        let squares = Array::from_fn([40], |[i]| i.square())?;
        let curvature = squares.stencil(Boundary::MASKED, |near| near.at([-1]) - 2 * near.at([0]) + near.at([1]));
        assert_eq!(curvature.eval()?.to_options::<i64>()?, [vec![None], vec![Some(2); 38], vec![None]].concat());
        assert_shows(Array::from_fn([2, 2], |[i, j]| squares.lazy().at([i * 2 + j])), "[[0, 1], [4, 9]]");
        assert_shows(Array::linspace(0.0, 1.0, 3), "[0.0, 0.5, 1.0]");
        assert_shows(Array::eye(DType::U8, 2), "[[1, 0], [0, 1]]");
        Ok(())
    });
}

#[test]
fn wrapped_and_reflected_indices_are_right_however_far_they_reach() {
    in_both_tiers(|| {
        let cells = counting(&[40]);
        for (before, after) in [(1, 0), (0, 1), (39, 39), (40, 40), (41, 0), (0, 41), (200, 200)] {
            let indices = -(before as i64)..40 + after as i64;
            let padded = |boundary| cells.pad([(before, after)], boundary)?.to_vec::<i64>();
            assert_eq!(padded(Boundary::Wrap)?, Vec::from_iter(indices.clone().map(|at| at.rem_euclid(40))));
            assert_eq!(
                padded(Boundary::Reflect)?,
                Vec::from_iter(indices.map(|at| 39 - (at.rem_euclid(78) - 39).abs()))
            );
        }
        Ok(())
    });
}

#[test]
fn rolls_tiles_and_reshapes_are_copied_without_a_division() -> Result<()> {
    let a = counting(&[30, 40]).lazy();
    let views =
        [a.roll(7, 1), a.pad([(2, 2); 2], Boundary::Reflect), a.tile([2, 3]), a.repeat(3, 1), a.transpose().flatten()];
    for view in views {
        let text = view.explain()?;
        assert!(!["mod(", "quot(", "rem("].iter().any(|division| text.contains(division)), "{text}");
    }
    Ok(())
}

#[test]
fn tiles_and_repeats_take_any_number_of_axes() -> Result<()> {
    with_tier(Tier::Interpret, || {
        let small = counting(&[2, 2]);
        assert_view!(small.tile([1, 2]).repeat(2, 0), "[[0, 1, 0, 1], [0, 1, 0, 1], [2, 3, 2, 3], [2, 3, 2, 3]]");
        assert_view!(small.tile([0, 2]), "[]");
        assert_eq!(counting(&[2; 9]).tile([2; 9])?.get([3, 2, 2, 2, 2, 2, 2, 2, 3])?, Value::Int(257));
        assert_eq!(counting(&[2; MAX_RANK]).repeat(3, -1)?.get([-1; MAX_RANK])?, Value::Int(65_535));
        Ok(())
    })
}

#[test]
fn a_repeated_stencil_does_not_grow_exponentially() {
    let step = |cells: Expr, _| cells.stencil(Boundary::Wrap, |near| near.at([-1]) + near.at([0]) + near.at([1]));
    assert_eq!((0..30).fold(Array::from([1i64, 0, 0, 0, 0]).lazy(), step).sum(..).item(), Ok(3i64.pow(30)));
}

#[test]
fn bad_views_are_errors() {
    in_both_tiers(|| {
        let a = counting(&[3, 4]);
        assert_refused(a.slice(s![3]), ErrorKind::Index, "index 3 is out of bounds for axis 0 of extent 3");
        assert_refused(a.slice(s![0, 0, 0]), ErrorKind::Index, "too many");
        assert_refused(a.slice(s![..;0]), ErrorKind::Value, "zero");
        assert_refused(a.flip(-3), ErrorKind::Axis, "axis -3");
        assert_refused(a.permute([1, -1]), ErrorKind::Axis, "twice");
        assert_refused(a.reshape([5, INFER]), ErrorKind::Shape, "[3, 4]");
        assert_refused(a.broadcast_to([4, 4]), ErrorKind::Shape, "[3, 4] does not broadcast to [4, 4]");
        assert_refused(a.windows(1, 5, 1), ErrorKind::Shape, "does not fit");
        assert_refused(a.take(Array::from([0, -5]), 1), ErrorKind::Index, "index -5 is out of bounds for axis 1");
        assert_refused(a.lazy().take(Array::from([u64::MAX]), 0), ErrorKind::Index, "out of bounds");
        assert_refused(a.take(0.5, 0), ErrorKind::Type, "f64");
        assert_refused(a.tile([usize::MAX, 1]), ErrorKind::Memory, "overflow");
        assert_refused(a.pad([(usize::MAX, 0), (0, 0)], Boundary::Wrap), ErrorKind::Memory, "overflow");
        assert_refused(counting(&[0]).pad([(1, 0)], Boundary::Nearest), ErrorKind::Index, "no cell");
        Ok(())
    });
}

#[test]
fn long_axes_are_printed_by_their_ends() {
    assert_eq!(counting(&[2000]).to_string(), "[0, 1, 2, ..., 1997, 1998, 1999]");
    assert_eq!(format!("{:.1}", Array::from([[0.26, 1.0], [2.0, 3.0]])), "[[0.3, 1.0],\n [2.0, 3.0]]");
    assert_eq!(format!("{:?}", Array::from([0.1f32])), "Array([1] of f32) [0.1]");
}

#[test]
fn true_cells_are_listed_across_words_and_parts() -> Result<()> {
    for (length, period) in [(0, 1), (63, 2), (64, 1), (130, 129), (200, 1), (1000, 7), (70_001, 3)] {
        let expected: Vec<i64> = (0..length as i64).step_by(period).collect();
        let truths = (Expr::positions([length]) % period).eq(0);
        assert_eq!(truths.nonzero()?.to_vec::<i64>()?, expected);
        assert_eq!(truths.flip(0).eval()?.flip(0)?.nonzero()?.to_vec::<i64>()?, expected);
    }
    Ok(())
}
