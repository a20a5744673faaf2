//! The short way for tiny arrays gives the bits of a plan, or declines.

use raido_array::Operation::{self, *};
use raido_array::{Array, DType, Expr, Tiny, Value, s};

const UNARY: [Operation; 5] = [Negate, Abs, Sqrt, Not, Cast(DType::F32)];
const BINARY: [Operation; 14] =
    [Add, Subtract, Multiply, Divide, FloorDivide, Modulo, Remainder, Equal, NotEqual, Less, LessEqual, And, Or, Xor];

fn cells(dtype: DType, length: usize, start: i64) -> Array {
    (Expr::positions([length]) * 14 + start).cast(dtype).eval().unwrap()
}

#[test]
fn it_agrees_with_plans() {
    let mut taken = 0;
    for (dtype, length) in DType::ALL.into_iter().flat_map(|dtype| [1, 33, 128].map(|length| (dtype, length))) {
        let (left, right) = (cells(dtype, length, -200), cells(dtype, length, -31));
        let (left, right, number) = (Tiny::Array(&left), Tiny::Array(&right), Tiny::Number(Value::Int(3)));
        let pairs = [vec![left, right], vec![left, number], vec![number, right]];
        let calls = BINARY.into_iter().flat_map(|operation| pairs.clone().map(|pair| (operation, pair)));
        for (operation, operands) in calls.chain(UNARY.map(|operation| (operation, vec![left]))) {
            let Some(result) = Array::apply_tiny(operation, &operands) else { continue };
            let exact = operands.iter().map(|operand| match *operand {
                Tiny::Array(array) => array.lazy(),
                Tiny::Number(number) => Expr::scalar(number, dtype),
            });
            let expected = Expr::apply_exact(operation, exact).eval().unwrap();
            let describe = |array: &Array| format!("{} {:?}", array.dtype(), array.to_values().unwrap());
            assert_eq!(describe(&result), describe(&expected), "{operation:?}");
            taken += 1;
        }
    }
    let has_loops = Array::apply_tiny(Negate, &[Tiny::Array(&Array::from([1.0]))]).is_some();
    assert!(taken > 900 || !has_loops, "{taken}");
}

#[test]
fn it_declines_what_needs_a_plan() {
    let (plain, one) = (cells(DType::I32, 4, 0), Tiny::Number(Value::Int(1)));
    let masked = plain.masked_where(plain.eq(0)).eval().unwrap();
    let others = [masked, plain.flip(0).unwrap(), cells(DType::I32, 129, 0), cells(DType::I32, 0, 0)];
    assert!(others.iter().all(|other| Array::apply_tiny(Add, &[Tiny::Array(other), one]).is_none()));
    assert!(Array::apply_tiny(FloorDivide, &[one, Tiny::Array(&plain)]).is_none());
    assert!(Array::apply_tiny(Add, &[Tiny::Array(&plain), Tiny::Number(Value::Float(0.5))]).is_none());
    assert!(plain.read_only().assign_tiny(Negate, &[Tiny::Array(&plain)]).is_none());
    assert!(plain.assign_tiny(Less, &[Tiny::Array(&plain), one]).is_none());
}

#[test]
fn an_overlapping_operand_is_read_as_it_was() {
    let array = Array::arange(100).unwrap();
    let (later, earlier) = (array.slice(s![1..]).unwrap(), array.slice(s![..-1]).unwrap());
    if later.assign_tiny(Subtract, &[Tiny::Array(&later), Tiny::Array(&earlier)]).is_some() {
        assert_eq!(later.to_vec::<i64>().unwrap(), [1; 99]);
    }
}
