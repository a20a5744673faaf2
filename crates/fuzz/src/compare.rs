//! Whether two sets of results agree, and whether derivatives are right.

use raido::ir::{Scalar, ScalarType, Tensor};

use crate::trial::{Kind, Role, Trial};

/// Beyond this, the rounding errors of a differentiated program may have grown too large to judge it.
const LARGEST_SMOOTH_VALUE: f64 = 1e4;

fn floats(tensor: &Tensor) -> impl Iterator<Item = f64> {
    tensor.cells().filter_map(Scalar::as_float)
}

fn magnitude(tensors: &[Tensor]) -> f64 {
    tensors.iter().flat_map(floats).map(|x| if x.is_nan() { f64::INFINITY } else { x.abs() }).fold(0.0, f64::max)
}

/// The first difference that `kind` does not allow. All NaNs are alike.
pub fn difference(kind: Kind, found: &[Tensor], expected: &[Tensor]) -> Option<String> {
    let scale = if kind == Kind::Gradient { 1.0 + magnitude(expected) } else { 0.0 };
    let agree = |a: Scalar, b: Scalar| match (a.as_float(), b.as_float(), kind) {
        _ if a == b => true,
        (Some(a), Some(b), Kind::Exact) => a.is_nan() && b.is_nan(),
        (Some(x), Some(y), Kind::Rounded) => {
            (x - y).abs() <= y.abs() * if a.ty() == ScalarType::F32 { 2e-3 } else { 1e-10 }
        }
        (Some(a), Some(b), Kind::Gradient) => scale > LARGEST_SMOOTH_VALUE || (a - b).abs() <= 1e-7 * scale,
        _ => false,
    };
    if found.len() != expected.len() {
        return Some(format!("there are {} results, not {}", found.len(), expected.len()));
    }
    found.iter().zip(expected).enumerate().find_map(|(result, (found, expected))| {
        if found.shape() != expected.shape() {
            return Some(format!("result {result} has the shape {:?}, not {:?}", found.shape(), expected.shape()));
        }
        let at =
            (found != expected).then(|| (0..found.len()).find(|&at| !agree(found.get(at), expected.get(at))))??;
        Some(format!("cell {at} of result {result} is {}, not {}", found.get(at), expected.get(at)))
    })
}

/// Tests `results`, which are `f x`, `J u` and `J' v`, against `<v, J u> = <J' v, u>` and finite differences.
///
/// `evaluate` gives the results for other arguments. An error is the test that failed, and how.
pub fn check_gradient(
    trial: &Trial,
    arguments: &[Tensor],
    results: &[Tensor],
    evaluate: impl Fn(Vec<Tensor>) -> Option<Vec<Tensor>>,
) -> Result<(), (&'static str, String)> {
    const STEP: f64 = 1e-6;
    if magnitude(&results[..1]) > LARGEST_SMOOTH_VALUE {
        return Ok(());
    }
    for (mode, derivatives) in [("jvp", &results[1..2]), ("vjp", &results[2..])] {
        if derivatives.iter().flat_map(floats).any(f64::is_nan) {
            return Err((mode, format!("the {mode} of a moderate value is not a number")));
        }
    }
    let scale = 1.0 + magnitude(results);
    if scale > LARGEST_SMOOTH_VALUE {
        return Ok(());
    }
    let moved = |step: f64| {
        let mut arguments = arguments.to_vec();
        for (point, tangent) in trial.positions(Role::Point).zip(trial.positions(Role::Tangent)) {
            let cells = floats(&arguments[point]).zip(floats(&arguments[tangent])).map(|(x, u)| x + step * u);
            for (at, cell) in cells.collect::<Vec<_>>().into_iter().enumerate() {
                arguments[point].set(at, cell.into());
            }
        }
        evaluate(arguments).map(|results| floats(&results[0]).collect::<Vec<_>>()).unwrap_or_default()
    };
    let sides = moved(-STEP).into_iter().zip(moved(STEP));
    for (at, ((value, slope), (before, after))) in floats(&results[0]).zip(floats(&results[1])).zip(sides).enumerate() {
        // At a kink or a jump the two sides differ, and anything between them will do.
        let (left, right) = ((value - before) / STEP, (after - value) / STEP);
        if (slope - (left + right) / 2.0).abs() > (left - right).abs() + 1e-5 * scale {
            return Err(("jvp", format!("cell {at} of the jvp is {slope}, but the slopes are {left} and {right}")));
        }
    }
    let products = |role, derivatives: &[Tensor]| -> Vec<f64> {
        let seeds = trial.positions(role).flat_map(|at| floats(&arguments[at]));
        seeds.zip(derivatives.iter().flat_map(floats)).map(|(a, b)| a * b).collect()
    };
    let (forward, reverse) = (products(Role::Adjoint, &results[1..2]), products(Role::Tangent, &results[2..]));
    let bound = 1e-9 * (scale + forward.iter().chain(&reverse).map(|term| term.abs()).sum::<f64>());
    let (forward, reverse): (f64, f64) = (forward.iter().sum(), reverse.iter().sum());
    if (forward - reverse).abs() > bound {
        return Err(("vjp", format!("<v, J u> is {forward}, but <J' v, u> is {reverse}")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trial::Input;

    fn scalars(values: &[f64]) -> Vec<Tensor> {
        values.iter().map(|&value| Scalar::from(value).into()).collect()
    }

    #[test]
    fn only_rounded_results_may_differ_in_their_last_bits() {
        let differs = |kind, a, b| difference(kind, &scalars(&[a]), &scalars(&[b])).is_some();
        assert!(differs(Kind::Exact, 0.0, -0.0) && differs(Kind::Exact, 1.0, 1.0 + f64::EPSILON));
        assert!(!differs(Kind::Exact, f64::NAN, -f64::NAN));
        for kind in [Kind::Rounded, Kind::Gradient] {
            assert!(
                !differs(kind, 1.0, 1.0 + f64::EPSILON) && differs(kind, 1.0, 1.001) && differs(kind, f64::NAN, 1.0)
            );
        }
    }

    #[test]
    fn wrong_derivatives_are_noticed() {
        let input = |role| Input { elem: "f64".into(), shape: Vec::new(), seed: 0, role };
        let inputs = [Role::Point, Role::Tangent, Role::Adjoint].map(input).into();
        let trial = Trial { kind: Kind::Gradient, source: String::new(), runs: vec![([0; 3], inputs)] };
        let square = |arguments: Vec<Tensor>| Some(scalars(&[floats(&arguments[3]).next()?.powi(2)]));
        let failed_test = |jvp, vjp| {
            let (arguments, results) = (scalars(&[0.0, 0.0, 0.0, 3.0, 0.5, 2.0]), scalars(&[9.0, jvp, vjp]));
            check_gradient(&trial, &arguments, &results, square).err().map(|(test, _)| test)
        };
        assert_eq!(failed_test(3.0, 12.0), None);
        assert_eq!(failed_test(3.001, 12.004), Some("jvp"));
        assert_eq!(failed_test(3.0, 12.001), Some("vjp"));
        assert_eq!(failed_test(f64::NAN, 12.0), Some("jvp"));
        assert_eq!(failed_test(3.0, f64::NAN), Some("vjp"));
    }
}
