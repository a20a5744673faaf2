//! The short ways for small arrays give the bits of a plan, or decline.

use raido_array::Operation::{self, *};
use raido_array::{Array, Complex64, DType, ErrorKind, Expr, Named, Result, Tier, Tiny, Value, s, with_tier};

use crate::tiers::{assert_shows, counting, in_both_tiers, is_child, passes_alone};

const UNARY: [Operation; 9] =
    [Negate, Abs, Sqrt, Not, Floor, Round, Cast(DType::F32), Cast(DType::U8), Cast(DType::Bool)];
const BINARY: [Operation; 16] = [
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Quotient,
    MinimumNumber,
    Modulo,
    Remainder,
    Equal,
    NotEqual,
    Less,
    LessEqual,
    And,
    Or,
    Xor,
];

fn cells(dtype: DType, length: usize, start: i64) -> Array {
    (Expr::positions([length]) * 14 + start).cast(dtype).eval().unwrap()
}

#[test]
fn it_agrees_with_plans() {
    let mut taken = 0;
    for (dtype, length) in DType::ALL.into_iter().flat_map(|dtype| [1, 33, 128].map(|length| (dtype, length))) {
        let (left, right) = (cells(dtype, length, -200), cells(dtype, length, -31));
        let (left, right) = (Some(&left), Some(&right));
        let pairs = [vec![left, right], vec![left, None], vec![None, right]];
        let calls = BINARY.into_iter().flat_map(|operation| pairs.clone().map(|pair| (operation, pair)));
        for (operation, operands) in calls.chain(UNARY.map(|operation| (operation, vec![left]))) {
            let tiny: Vec<_> =
                operands.iter().map(|operand| operand.map_or(Value::Int(3).into(), Tiny::from)).collect();
            let Some(result) = Array::apply_tiny(operation, &tiny) else { continue };
            let exact = operands.iter().map(|operand| operand.map_or(Expr::scalar(3, dtype), Array::lazy));
            let formula = Expr::apply_exact(operation, exact);
            let expected = with_tier(Tier::Interpret, || formula.eval()).unwrap();
            let describe = |array: &Array| format!("{} {:?}", array.dtype(), array.to_values().unwrap());
            assert_eq!(describe(&result), describe(&expected), "{operation:?}");
            assert_eq!(describe(&formula.eval().unwrap()), describe(&expected), "{operation:?} as an expression");
            taken += 1;
        }
    }
    let has_loops = Array::apply_tiny(Negate, &[Tiny::from(&Array::from([1.0]))]).is_some();
    assert!(taken > 900 || !has_loops, "{taken}");
}

#[test]
fn it_declines_what_needs_a_plan() {
    let (plain, one) = (cells(DType::I32, 4, 0), Tiny::from(Value::Int(1)));
    let masked = plain.masked_where(plain.eq(0)).eval().unwrap();
    let others = [masked, plain.flip(0).unwrap(), cells(DType::I32, 129, 0), cells(DType::I32, 0, 0)];
    assert!(others.iter().all(|other| Array::apply_tiny(Add, &[Tiny::from(other), one]).is_none()));
    assert!(Array::apply_tiny(FloorDivide, &[one, Tiny::from(&plain)]).is_none());
    assert!(Array::apply_tiny(Add, &[Tiny::from(&plain), Tiny::from(Value::Float(0.5))]).is_none());
    assert!(plain.read_only().assign_tiny(Negate, &[Tiny::from(&plain)]).is_none());
    assert!(plain.assign_tiny(Less, &[Tiny::from(&plain), one]).is_none());
}

#[test]
fn an_overlapping_operand_is_read_as_it_was() {
    let array = Array::arange(100).unwrap();
    let (later, earlier) = (array.slice(s![1..]).unwrap(), array.slice(s![..-1]).unwrap());
    if later.assign_tiny(Subtract, &[Tiny::from(&later), Tiny::from(&earlier)]).is_some() {
        assert_eq!(later.to_vec::<i64>().unwrap(), [1; 99]);
    }
}

/// Names serve only until a process uses a device, as other tests do.
#[test]
fn named_formulas_are_repeated() -> Result<()> {
    if !is_child() {
        passes_alone("tiny::named_formulas_are_repeated", &[("RAIDO_DEVICE", "cpu".as_ref())]);
        return Ok(());
    }
    a_named_formula_follows_its_operands_offsets_and_masks();
    a_named_formula_follows_its_numbers()?;
    a_named_formula_is_not_kept_if_its_cells_could_be_mistaken()
}

fn a_named_formula_follows_its_operands_offsets_and_masks() {
    let calls = std::cell::Cell::new(0);
    in_both_tiers(|| {
        let (table, mut built) = (counting(&[4, 3]), 0);
        let name = [calls.replace(calls.get() + 1)];
        let formula = |row: &Array| row.flip(0).map(|back| (back * 10 + row).cumsum(0));
        for round in 0..2 {
            for row in (0..4).map(|row| table.slice(s![row]).unwrap()) {
                let (named, expression) = (Named { name: &name, operands: &[&row], numbers: &[] }, formula(&row)?);
                match named.repeat()? {
                    Some(result) => assert_shows(Array::from(result), &expression.eval()?.to_string()),
                    None => built += named.remember(&expression, &[]).map(|()| 1)?,
                }
            }
            assert_eq!(built, round + 1);
            table.set([2, 1], Value::Masked)?;
        }
        Ok(())
    });
}

fn a_named_formula_follows_its_numbers() -> Result<()> {
    let formula = |[turn, step]: &[Expr; 2]| (Expr::positions([2]) * step + 1) * turn;
    for (round, step) in [2, 2, -5].into_iter().enumerate() {
        let turn = Complex64::new(2.0, round as f64);
        let numbers = [(turn.into(), DType::Complex128), (step.into(), DType::I64)];
        let named = Named { name: &[u64::from(line!())], operands: &[], numbers: &numbers };
        let repeated = named.repeat()?.map(|cells| Array::from(cells).to_vec()).transpose()?;
        assert_eq!(repeated, (round > 0).then(|| vec![turn, turn * f64::from(step + 1)]));
        let scalars = numbers.map(|(number, dtype)| Expr::scalar(number, dtype));
        named.remember(&formula(&scalars), &scalars)?;
    }
    Ok(())
}

#[test]
fn a_few_indices_pick_what_many_do() -> Result<()> {
    let cells = counting(&[5]);
    for (dtype, count) in [DType::I8, DType::I64].into_iter().flat_map(|dtype| [(dtype, 1), (dtype, 10), (dtype, 40)]) {
        let indices = (Expr::positions([count]) % 10 - 5).cast(dtype).eval()?;
        assert_shows(cells.take(&indices, 0)?, &cells.lazy().take(&indices, 0).eval()?.to_string());
        indices.set([0], 5)?;
        assert_eq!(cells.take(&indices, 0).unwrap_err().kind(), ErrorKind::Index);
    }
    assert_eq!(cells.take(Array::from([u64::MAX]), 0).unwrap_err().kind(), ErrorKind::Index);
    Ok(())
}

fn a_named_formula_is_not_kept_if_its_cells_could_be_mistaken() -> Result<()> {
    let (cells, other) = (counting(&[6]), counting(&[3]));
    let (head, tail) = (cells.slice(s![..3])?, cells.slice(s![3..])?);
    for (name, formula) in [&head + &other, &head + tail.flip(0)].iter().enumerate() {
        let named = Named { name: &[name as u64], operands: &[&head, &tail], numbers: &[] };
        named.remember(formula, &[])?;
        assert!(named.repeat()?.is_none());
    }
    Ok(())
}

#[test]
fn lookups_agree_with_searches() -> Result<()> {
    for length in [1, 2, 7, 8, 33] {
        for dtype in [DType::I16, DType::F64] {
            let rising = (Expr::positions([length]).floor_div(2) * 3).cast(dtype).eval()?;
            let jumbled = (Expr::positions([length]) * 5 % 7).cast(dtype).eval()?;
            for (cells, wanted) in (-1..9).flat_map(|wanted| [(&rising, wanted), (&jumbled, wanted)]) {
                let as_value = |place: Option<usize>| place.map_or(Value::Masked, Value::from);
                let first = cells.try_find_close(wanted.into(), 0.0, 0.0).map(as_value);
                assert_eq!(first, Some(cells.find(wanted)?.value()?));
                let sorted = cells.try_find_sorted(wanted.into()).map(as_value);
                assert_eq!(sorted, Some(cells.find_sorted(wanted)?.value()?));
            }
        }
    }
    assert_eq!(Array::from([1u8]).try_find_sorted(Value::Int(257)), None);
    Ok(())
}

#[test]
fn a_cell_is_reached_without_a_guard_only_through_the_sole_handle() -> Result<()> {
    let mut cells = counting(&[3]);
    assert_eq!(cells.try_set_alone(&[1], 7.into()), Some(()));
    assert_eq!(cells.try_set_alone(&[1], Value::Masked), None);
    assert_eq!(cells.try_get_alone(&[-2]), Some(7.into()));
    assert_eq!(cells.try_get_alone(&[3]), None);
    for other in [cells.clone(), cells.flatten()?.slice(s![1..])?] {
        other.with_cells_mut(|_: &mut [i64]| assert_eq!(cells.try_get_alone(&[0]), None))?;
    }
    Ok(())
}
