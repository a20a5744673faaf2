//! Random formulas over mixed integer types, masks and broadcasts, against a model that works cell by cell.

use fastrand::Rng;
use raido_array::*;

const TYPES: [DType; 8] =
    [DType::Bool, DType::I8, DType::I16, DType::I32, DType::I64, DType::U8, DType::U16, DType::U32];

/// `None` is masked, and a boolean is 0 or 1.
type Cell = Option<i128>;

/// An expression, and the type and row-major cells that it has once it is broadcast to the whole shape.
#[derive(Clone)]
struct Formula {
    lazy: Expr,
    dtype: DType,
    cells: Vec<Cell>,
}

fn wrap(value: i128, dtype: DType) -> i128 {
    let spare = 128 - 8 * dtype.bytes();
    match dtype {
        DType::Bool => (value != 0).into(),
        _ if dtype.is_signed() => value << spare >> spare,
        _ => value & (u128::MAX >> spare) as i128,
    }
}

/// The narrowest type that holds every value of both.
fn common(a: DType, b: DType) -> DType {
    let ends = |dtype: DType| (0..8 * dtype.bytes()).map(move |bit| wrap(-1 << bit, dtype));
    let holds = |wide: &DType| ends(a).chain(ends(b)).all(|end| wrap(end, *wide) == end);
    TYPES.into_iter().filter(holds).min_by_key(|dtype| dtype.bytes()).unwrap()
}

fn cells_of(lazy: impl Into<Expr>) -> Vec<Cell> {
    let cells = lazy.into().cast(DType::I64).eval().unwrap().to_options::<i64>().unwrap();
    cells.into_iter().map(|cell| cell.map(i128::from)).collect()
}

/// A stored array of `shape`, which may have a mask and be column-major.
fn stored(random: &mut Rng, shape: [usize; 2]) -> (Array, Vec<Cell>) {
    let (dtype, gaps) = (random.choice(TYPES).unwrap(), random.choice([0.0, 0.0, 0.3, 0.9]).unwrap());
    let mut cell = |_| {
        let value = if random.bool() { random.i128(-2..3) } else { random.i128(..) };
        (random.f64() >= gaps).then_some(wrap(value, dtype))
    };
    let cells: Vec<Cell> = (0..shape[0] * shape[1]).map(&mut cell).collect();
    let wide: Vec<_> = cells.iter().map(|cell| cell.map(|value| value as i64)).collect();
    let wide = Array::from_options(&wide, shape).unwrap();
    let array = if gaps == 0.0 { wide.values().unwrap() } else { wide }.cast(dtype).unwrap();
    let array = if random.bool() { array.copy() } else { array.transpose().unwrap().copy().unwrap().transpose() };
    (array.unwrap(), cells)
}

impl Formula {
    fn leaf(random: &mut Rng, [rows, columns]: [usize; 2]) -> Self {
        let own = [rows, columns].map(|extent| if random.u8(..4) == 0 { 1 } else { extent });
        let (array, cells) = stored(random, own);
        let cells = (0..rows * columns).map(|at| cells[at / columns % own[0] * own[1] + at % columns % own[1]]);
        Self { lazy: array.lazy(), dtype: array.dtype(), cells: cells.collect() }
    }

    fn random(random: &mut Rng, shape: [usize; 2], depth: usize) -> Self {
        if depth == 0 {
            return Self::leaf(random, shape);
        }
        let [a, b] = [depth - 1, random.usize(..depth)].map(|depth| Self::random(random, shape, depth));
        let (x, y, both) = (&a.lazy, &b.lazy, common(a.dtype, b.dtype));
        let combine = |lazy: Expr, dtype: DType, cell: &dyn Fn(Cell, Cell) -> Cell| {
            let cells = a.cells.iter().zip(&b.cells).map(|(&a, &b)| cell(a, b).map(|value| wrap(value, dtype)));
            Self { lazy, dtype, cells: cells.collect() }
        };
        // A cell that is `decisive` settles the result, whatever the other is.
        let kleene = |decisive: bool| {
            move |a: Cell, b: Cell| match [a, b].map(|cell| cell.map(|value| value != 0)) {
                truths if truths.contains(&Some(decisive)) => Some(decisive.into()),
                _ => a.and(b).and(Some((!decisive).into())),
            }
        };
        match random.u8(..11) {
            0 => combine(x + y, both, &|a, b| Some(a? + b?)),
            1 => combine(x * y, both, &|a, b| Some(a? * b?)),
            2 => combine(x ^ y, both, &|a, b| Some(a? ^ b?)),
            3 => combine(x.minimum(y), both, &|a, b| Some(a?.min(b?))),
            4 => combine(x.lt(y), DType::Bool, &|a, b| Some((a? < b?).into())),
            5 => combine(x.logical_and(y), DType::Bool, &kleene(false)),
            6 => combine(x.logical_or(y), DType::Bool, &kleene(true)),
            7 => combine(x.lt(y).choose(y, x), both, &|a, b| Some(a?.max(b?))),
            8 => combine(x.is_masked().choose(y, x), both, &|a, b| a.or(b)),
            9 if both != DType::Bool => {
                let remainder = |a: Cell, b: Cell| Some((a?.checked_rem(b?)? + b?) % b?);
                combine(x % y.masked_where(y.eq(0)), both, &remainder)
            }
            _ => combine(x.cast(b.dtype), b.dtype, &|a, _| a),
        }
    }
}

fn check(seed: u64) {
    let random = &mut Rng::with_seed(seed);
    let shape @ [rows, columns] = [random.usize(1..6), random.usize(1..40)];
    let depth = random.usize(1..4);
    let Formula { lazy, dtype, cells } = Formula::random(random, shape, depth);
    let lazy = lazy.broadcast_to(shape);
    assert_eq!((lazy.dtype().unwrap(), cells_of(&lazy)), (dtype, cells.clone()), "seed {seed}");

    let (axis, least) = (random.usize(..2), random.usize(1..4));
    let lanes = (0..shape[1 - axis]).map(|lane| {
        let in_lane = (0..rows * columns).filter(|at| [at % columns, at / columns][axis] == lane);
        let present: Vec<i128> = in_lane.filter_map(|at| cells[at]).collect();
        (present.len() >= least).then_some(present)
    });
    let over = Over::axes(axis as isize).min_count(least);
    let (reduced, expected): (_, Vec<Cell>) = match random.bool() {
        true => (lazy.sum(over), lanes.map(|lane| Some(wrap(lane?.iter().sum(), DType::I64))).collect()),
        false => (lazy.max(over), lanes.map(|lane| lane?.into_iter().max()).collect()),
    };
    assert_eq!(cells_of(reduced), expected, "seed {seed}");

    // The second assignment reads the cells that it overwrites.
    let (target, _) = stored(random, shape);
    target.assign(lazy).unwrap();
    target.flip(1).unwrap().assign(target.flip(0)).unwrap();
    let converted = cells.iter().rev().map(|cell| cell.map(|value| wrap(value, target.dtype())));
    assert_eq!(cells_of(&target), converted.collect::<Vec<_>>(), "seed {seed}");
}

#[test]
fn interpreted_formulas_agree_with_the_model() {
    with_tier(Tier::Interpret, || (0..300).for_each(check));
}

#[test]
fn compiled_formulas_agree_with_the_model() {
    let seeds = if std::env::var_os("RAIDO_TEST_FULL").is_some() { 30 } else { 2 };
    with_tier(Tier::Compile, || (0..seeds).for_each(check));
}
