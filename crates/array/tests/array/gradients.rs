//! Gradients, against finite differences and known values.

use raido_array::*;

use crate::tiers::{assert_refused, assert_shows, bits, in_both_tiers, irregular};

fn assert_matches_differences(shape: &[usize], function: impl Fn(Expr) -> Expr) {
    let x = ((Expr::positions(shape) * 1.3).sin() + 1.5).eval().unwrap();
    let direction = (Expr::positions(shape) * 0.7).cos();
    let at = |step: f64| function(&x + &direction * step).sum(..).item::<f64>().unwrap();
    let expected = (at(1e-6) - at(-1e-6)) / 2e-6;
    in_both_tiers(|| {
        let [gradient] = grad([&x], |[x]| function(x));
        let slope = (gradient * &direction).sum(..).item::<f64>()?;
        assert!((slope - expected).abs() < 1e-5 * (1.0 + expected.abs()), "{slope} is not {expected}");
        Ok(())
    });
}

#[test]
fn through_reductions() {
    assert_matches_differences(&[5000], |x| x.log() * x.mean(..));
    assert_matches_differences(&[70, 16], |x| x.std(0));
    assert_matches_differences(&[3, 40], |x| (&x - x.max(Over::axes(1).keep_axes())).exp().sum(1).log());
    assert_matches_differences(&[6], |x| x.prod(..));
}

#[test]
fn through_views_and_scans() {
    assert_matches_differences(&[4, 5], |x| x.transpose().flatten().take(Array::from([3, 3, 19]), 0).square());
    assert_matches_differences(&[30], |x| x.stencil(Boundary::fill(0), |near| near.at([-1]) * near.at([2])));
    assert_matches_differences(&[3, 4], |x| x.cumsum(1).sin() * x.cumsum(0));
}

#[test]
fn a_nan_beneath_a_mask_does_not_reach_a_gradient() {
    in_both_tiers(|| {
        let x = Array::from([1.0, f64::NAN, 3.0]).masked_invalid().eval()?;
        let (loss, [dw, dx]) = value_and_grad([Expr::from(2.0), x.lazy()], |[w, x]| (w * x).square().mean(..));
        assert_eq!(eval_all([loss, dw, dx])?.map(|result| result.to_string()), ["20.0", "20.0", "[4.0, _, 12.0]"]);
        Ok(())
    });
}

#[test]
fn gradients_nest() {
    in_both_tiers(|| {
        let [second] = grad([Array::from([1.0, 2.0])], |[x]| grad([x], |[x]| &x * &x * &x)[0].clone());
        assert_shows(second, "[6.0, 12.0]");
        Ok(())
    });
}

#[test]
fn the_gradient_of_a_summed_stencil_is_one_pass_without_a_scatter() -> Result<()> {
    let roughness = |x: &Expr| (x.slice(s![1..]) - x.slice(s![..-1]).square()).square().sum(..);
    assert_matches_differences(&[5000], |x| roughness(&x));
    let [gradient] = grad([Array::zeros(DType::F64, [5000])?], |[x]| roughness(&x));
    let text = gradient.explain()?;
    assert!(!text.contains("accumulate") && text.matches("loop: ").count() == 1, "{text}");
    Ok(())
}

#[test]
fn the_gradient_of_a_whole_matrix_sum_needs_no_scatter() -> Result<()> {
    assert_matches_differences(&[70, 71], |x| x.sin().mean(..).exp());
    assert_matches_differences(&[70, 71], |x| (x.sin() * x.slice(s![0])).sum(..));
    let [gradient] = grad([Array::zeros(DType::F64, [70, 71])?], |[x]| x.square().sum(..));
    assert!(!gradient.explain()?.contains("accumulate"));
    Ok(())
}

#[test]
fn a_differentiated_sum_keeps_its_bits_and_its_second_derivative() {
    let x = irregular(DType::F32, &[5000]);
    in_both_tiers(|| {
        let (value, _) = value_and_grad([&x], |[x]| x.square().sum(..));
        assert_eq!(bits(&value), bits(&x.square().sum(..)));
        let [second] = grad([Array::ones(DType::F64, [50])?], |[x]| grad([x], |[x]| x.sum(..).square())[0].clone());
        assert_eq!(second.to_vec::<f64>()?, [100.0; 50]);
        Ok(())
    });
}

#[test]
fn a_custom_adjoint_replaces_the_derivative() {
    in_both_tiers(|| {
        let rounded = |x: Expr| custom_adjoint([x], |[x]| x.round(), |[x], y, dy| [dy * (y + x)]);
        for x in [Array::from([0.75, 2.25]), Array::from_options(&[Some(0.75), Some(2.25)], [2])?] {
            assert_shows(rounded(x.lazy()), "[1.0, 2.0]");
            assert_shows(&grad([&x], |[x]| rounded(x) * 2)[0], "[3.5, 8.5]");
        }
        Ok(())
    });
}

#[test]
fn only_floats_have_derivatives() {
    assert_refused(&grad([Array::from([1])], |[x]| x * 1.0)[0], ErrorKind::Type, "i32");
    assert_refused(&grad([Array::from([1.0])], |[x]| x.gt(0))[0], ErrorKind::Type, "bool");
}

#[test]
fn a_traced_expression_cannot_be_evaluated_into_a_constant() {
    let trace = raido_array::Trace::new([Array::from([1.0, -2.0]).lazy()], 0).unwrap();
    let x = trace.variables()[0].clone();
    assert!(x.square().is_traced() && x.square().eval().unwrap_err().to_string().contains("differentiated"));
    let (value, gradients) = trace.finish(&x.select(x.gt(0).eval().unwrap()).square());
    assert_eq!((value.item::<f64>().unwrap(), gradients[0].to_vec::<f64>().unwrap()), (1.0, vec![2.0, 0.0]));
}

#[test]
fn a_long_sum_keeps_infinite_slopes_and_a_scan_of_columns_has_a_gradient() {
    in_both_tiers(|| {
        let [roots] = grad([Array::from(vec![0.0; 40])], |[x]| x.sqrt().sum(..));
        assert_eq!(roots.to_vec::<f64>()?, [f64::INFINITY; 40]);
        let [running] = grad([Array::from([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])], |[x]| x.cumsum(0).square());
        assert_eq!(running.to_vec::<f64>()?, [28.0, 40.0, 26.0, 36.0, 18.0, 24.0]);
        let [narrow] = grad([Array::ones(DType::F64, [4200, 3])?], |[x]| x.sum(0).square());
        assert_eq!(narrow.to_vec::<f64>()?, [8400.0; 12_600]);
        Ok(())
    });
}
