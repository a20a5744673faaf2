//! Recorded functions give the bits of the same expressions evaluated directly, in both tiers.

use raido_array::{Array, DType, ErrorKind, Expr, Over, Recorder, Tier, s, with_tier};

fn cells(shape: &[usize], seed: u64) -> Array {
    let mut random = fastrand::Rng::with_seed(seed);
    Array::from_vec((0..shape.iter().product()).map(|_: usize| random.f64() - 0.5).collect(), shape).unwrap()
}

fn parameter(recorder: &mut Recorder, like: &Array) -> Expr {
    recorder.parameter(like.dtype(), like.shape(), like.strides().unwrap()).unwrap()
}

fn formulas(x: &Expr) -> [Expr; 4] {
    let rows = || Over::axes(-1).keep_axes();
    let weights = (x - x.max(rows())).exp();
    [&weights / weights.sum(rows()), x.var(-1), weights.sum(0), (x * x.mean(rows())).cumsum(-1)]
}

#[test]
fn rows_are_fused_without_changing_a_bit() {
    let arguments =
        [cells(&[9, 70], 1), cells(&[4200, 3], 2), cells(&[8, 5, 40], 3).slice(s![..;-1, .., ..;2]).unwrap()];
    for x in arguments {
        let mut recorder = Recorder::default();
        let recorded = formulas(&parameter(&mut recorder, &x));
        let function = recorder.finish(&recorded, None).unwrap();
        for tier in [Tier::Interpret, Tier::Compile] {
            let results = with_tier(tier, || function.call(std::slice::from_ref(&x))).unwrap();
            for (result, formula) in results.iter().zip(formulas(&x.lazy())) {
                let expected = with_tier(Tier::Interpret, || formula.to_vec::<f64>());
                assert_eq!(result.to_vec::<f64>(), expected, "{tier:?} on {:?}", x.shape());
            }
        }
    }
}

#[test]
fn a_gradient_passes_through_an_assignment() {
    let (mut recorder, x) = (Recorder::default(), Array::from([[1.0, 2.0], [3.0, 4.0]]));
    let variable = Recorder::distinct(&parameter(&mut recorder, &x));
    let replaced = recorder.replaced(&variable, &variable.slice(s![1..]), &variable.slice(s![..1]).square()).unwrap();
    let gradients = recorder.gradients(&[variable], &replaced).unwrap();
    let results = recorder.finish(&[replaced, gradients[0].clone()], None).unwrap().call(&[x]).unwrap();
    assert_eq!(results[0].to_vec::<f64>().unwrap(), [1.0, 2.0, 1.0, 4.0]);
    assert_eq!(results[1].to_vec::<f64>().unwrap(), [3.0, 5.0, 0.0, 0.0]);
}

#[test]
fn an_argument_of_another_layout_is_refused() {
    let (mut recorder, x) = (Recorder::default(), cells(&[3, 3], 4));
    let doubled = parameter(&mut recorder, &x) * 2;
    let function = recorder.finish(&[doubled], None).unwrap();
    for wrong in [x.transpose().unwrap(), cells(&[3, 2], 5), Array::zeros(DType::F32, [3, 3]).unwrap()] {
        assert_eq!(function.call(&[wrong]).unwrap_err().kind(), ErrorKind::Type);
    }
}
