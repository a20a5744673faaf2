//! Writing through views.

use raido_array::*;

use crate::tiers::{assert_refused, assert_shows, counting, in_both_tiers};

#[test]
fn views_write_values_and_masks_through() {
    in_both_tiers(|| {
        let a = counting(&[2, 3]);
        let earlier = a.slice(s![1])?;
        a.transpose()?.flatten()?.slice(s![1..3])?.assign(Array::from([30, 10]))?;
        a.select(a.eq(5))?.assign(Value::Masked)?;
        assert_shows(&a, "[[0, 10, 2], [30, 4, _]]");
        assert_shows(&earlier, "[30, 4, _]");
        a.shift([0, 1], Boundary::fill(0))?.assign(Array::from([7, 8, 9]))?;
        assert_shows(&a, "[[8, 9, 2], [8, 9, _]]");
        a.values()?.assign(1)?;
        a.mask()?.update(|mask| !mask)?;
        a.set([0, 0], 6)?;
        assert_shows(&a, "[[6, _, _], [_, _, 1]]");
        a.lazy().filled(0).eval()?.roll(1, 1)?.assign(&a)?;
        earlier.take(Array::from_options(&[None, Some(1)], [2]), 0)?.assign(5)?;
        assert_shows(&a, "[[6, _, _], [_, 5, 1]]");
        Ok(())
    });
}

#[test]
fn converting_views_convert_back() {
    in_both_tiers(|| {
        let a = Array::from([1, 2]);
        a.cast(DType::F64)?.update(|a| a * 1.75)?;
        assert_shows(&a, "[1, 3]");
        let z = Array::zeros(DType::Complex64, [2])?;
        z.imag()?.assign(&a)?;
        z.real()?.slice(s![1])?.assign(-2)?;
        assert_shows(&z, "[0.0+1.0i, -2.0+3.0i]");
        z.update(|z| z.square())?;
        assert_shows(&z, "[-1.0+0.0i, -5.0-12.0i]");
        Ok(())
    });
}

#[test]
fn overlapping_sides_read_the_old_values() {
    in_both_tiers(|| {
        for size in [5, 77, 100_003] {
            let (a, old): (_, Vec<i64>) = (counting(&[size]), (0..size as i64).collect());
            a.update(|a| a * 3 + 1)?;
            assert!(a.to_vec::<i64>()?.into_iter().eq(old.iter().map(|old| old * 3 + 1)));
            a.assign(Expr::positions([size]))?;
            a.slice(s![1..])?.assign(a.slice(s![..-1]))?;
            a.assign(a.flip(0))?;
            assert!(a.to_vec::<i64>()?.into_iter().eq(old.iter().rev().map(|old| (old - 1).max(0))));
            a.update(|a| &a - a.max(..))?;
            assert_eq!(a.get([-1])?, Value::Int(2 - size as i128));
        }
        let square = counting(&[2, 2]);
        square.update(|square| square.transpose() + square.slice(s![0]))?;
        assert_shows(square, "[[0, 3], [1, 4]]");
        Ok(())
    });
}

#[test]
fn a_cell_that_is_shown_twice_keeps_the_later_value() {
    in_both_tiers(|| {
        let a = Array::zeros(DType::I64, [3])?;
        a.take(Expr::positions([90_000]) % 3, 0)?.assign(Expr::positions([90_000]))?;
        assert_shows(&a, "[89997, 89998, 89999]");
        a.windows(0, 2, 1)?.update(|windows| windows - 89_990)?;
        assert_shows(&a, "[7, 8, 9]");
        Ok(())
    });
}

#[test]
fn joins_promote_and_keep_masks() {
    let (a, b) = (Array::from([[1u8, 2]]), Array::from_options(&[Some(-1i8), None], [1, 2]).unwrap());
    assert_shows(Array::concatenate([&a, &b], -1), "[[1, 2, -1, _]]");
    assert_shows(Array::stack([a.lazy(), &a * 0.5], 2), "[[[1.0, 0.5], [2.0, 1.0]]]");
    assert_refused(Array::concatenate([a, counting(&[2, 3])], 0), ErrorKind::Shape, "[1, 2] and [2, 3]");
    assert_refused(Array::stack(Vec::<Array>::new(), 0), ErrorKind::Value, "nothing");
}

#[test]
fn a_failed_assignment_changes_nothing() {
    in_both_tiers(|| {
        let a = Expr::positions([100]).cast(DType::U8).eval()?;
        let kind = |outcome: Result<()>| outcome.unwrap_err().kind();
        assert_eq!(kind(a.assign(a.floor_div(99 - &a).masked_where(false))), ErrorKind::ZeroDivisor);
        assert_eq!(kind(a.assign(counting(&[2]))), ErrorKind::Shape);
        assert_eq!(kind(a.assign(256)), ErrorKind::Value);
        assert_eq!(kind(a.assign(f64::NAN)), ErrorKind::Value);
        assert_eq!(kind(a.assign(Complex64::I)), ErrorKind::Type);
        assert_eq!(kind(a.broadcast_to([2, 100])?.slice(s![0])?.assign(1)), ErrorKind::ReadOnly);
        assert_eq!(kind(a.set([100], 1)), ErrorKind::Index);
        assert!(a.to_vec::<u8>()?.into_iter().eq(0..100) && !a.has_mask());
        Ok(())
    });
}

#[test]
fn repeated_assignments_do_what_a_loop_of_them_does() {
    type Steps = fn(&[Array; 3]) -> Result<Vec<(Array, Expr)>>;
    let lists: [Steps; 5] = [
        |[a, b, _]| Ok(vec![(b.slice(s![1..])?, a.slice(s![..-1])? + 1), (a.clone(), b * 2)]),
        |[a, ..]| Ok(vec![(a.slice(s![1..])?, a.slice(s![1..])? - a.slice(s![..-1])?), (a.clone(), a - a.min(..))]),
        // The mask reaches `a` in the second round.
        |[a, b, masked]| Ok(vec![(a.clone(), a + b), (b.clone(), b + masked.flip(0)?)]),
        |[a, b, _]| Ok(vec![(a.clone(), (a + 900).floor_div(b + 1)), (b.slice(s![..0])?, Expr::from(7))]),
        |[a, b, _]| Ok(vec![(a.take(Array::from([3, 1, 3]), 0)?, b.slice(s![..3])? + a.sum(..))]),
    ];
    in_both_tiers(|| {
        for (steps, times) in lists.into_iter().flat_map(|steps| [(steps, 0), (steps, 5)]) {
            let fresh = || {
                [counting(&[40]), counting(&[40]), Array::from_options(&[Some(1i64), None].repeat(20), [40]).unwrap()]
            };
            let (looped, repeated) = (fresh(), fresh());
            for _ in 0..times {
                steps(&looped)?.into_iter().try_for_each(|(target, source)| target.assign(source))?;
            }
            assign_repeatedly(times, steps(&repeated)?.iter().map(|(target, source)| (target, source.clone())))?;
            assert_eq!(repeated.map(|array| array.to_options::<i64>()), looped.map(|array| array.to_options()));
        }
        Ok(())
    });
}

#[test]
fn repeated_assignments_are_checked_first_and_can_be_cancelled() -> Result<()> {
    let (a, b) = (counting(&[3]), counting(&[4]));
    assert_eq!(assign_repeatedly(9, [(&a, &a + 1), (&b, &a + 1)]).unwrap_err().kind(), ErrorKind::Shape);
    assert_shows(&a, "[0, 1, 2]");
    let countdown = assign_repeatedly(9, [(&a, &a - 1), (&b, b.floor_div(a.max(..)))]);
    assert_eq!(countdown.unwrap_err().kind(), ErrorKind::ZeroDivisor);
    assert_shows(&a, "[-2, -1, 0]");
    let endless = std::thread::spawn(move || {
        canceller()?.cancel();
        with_tier(Tier::Compile, || assign_repeatedly(usize::MAX, [(&a, &a + 1)]))
    });
    assert!(endless.join().unwrap().is_err());
    Ok(())
}
