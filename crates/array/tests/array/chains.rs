//! Random chains of views, read and assigned, against a model that lists where each cell is stored.

use fastrand::Rng;
use raido_array::*;

use crate::tiers::counting;

/// For each cell in row-major order, its position in the root, or `None` beyond a masked border.
#[derive(Clone)]
struct Model {
    shape: Vec<usize>,
    places: Vec<Option<usize>>,
}

impl Model {
    /// The view of `shape` whose cell at an index is this one's at the index that `source` makes of it.
    fn view(&self, shape: Vec<usize>, source: impl Fn(Vec<i64>) -> Vec<i64>) -> Self {
        let place = |mut position: usize| {
            let mut index = vec![0; shape.len()];
            for axis in (0..shape.len()).rev() {
                (index[axis], position) = ((position % shape[axis]) as i64, position / shape[axis]);
            }
            let step =
                |position, (&at, &extent)| (0..extent as i64).contains(&at).then(|| position * extent + at as usize);
            self.places[source(index).iter().zip(&self.shape).try_fold(0, step)?]
        };
        Self { places: (0..shape.iter().product()).map(place).collect(), shape }
    }

    fn along(&self, axis: usize, extent: usize, source: impl Fn(i64) -> i64) -> Self {
        let mut shape = self.shape.clone();
        shape[axis] = extent;
        self.view(shape, |mut index| {
            index[axis] = source(index[axis]);
            index
        })
    }
}

/// One view of an array, the same view of an expression, and its model.
#[derive(Clone)]
struct Chain(Array, Expr, Model);

impl Chain {
    fn grow(self, random: &mut Rng) -> Self {
        let Self(array, lazy, model) = &self;
        let (rank, axis) = (model.shape.len(), random.usize(..model.shape.len()));
        let (extent, named) = (model.shape[axis] as i64, axis as isize);
        macro_rules! view {
            ($view:ident($($argument:expr),*), $model:expr) => {
                Self(array.$view($($argument),*).unwrap(), lazy.$view($($argument),*), $model)
            };
        }
        let amount = random.i64(-3..=3);
        match random.u8(..10) {
            0 => {
                let (start, step) = (random.i64(..).rem_euclid(extent), random.i64(1..3));
                let mut subscripts = vec![Index::from(..); axis];
                subscripts.push(Index::from(start..).step_by(step));
                view!(
                    slice(&subscripts),
                    model.along(axis, ((extent - start - 1) / step + 1) as usize, |at| start + at * step)
                )
            }
            1 => view!(flip(named), model.along(axis, extent as usize, |at| extent - 1 - at)),
            2 => view!(
                transpose(),
                model.view(model.shape.iter().rev().copied().collect(), |index| index.into_iter().rev().collect())
            ),
            3 => {
                let size = model.places.len();
                let rows = (1..=random.usize(1..7)).rfind(|&rows| size.is_multiple_of(rows)).unwrap();
                view!(reshape([rows, INFER]), Model { shape: vec![rows, size / rows], ..model.clone() })
            }
            4 => view!(
                roll(amount as isize, named),
                model.along(axis, extent as usize, |at| (at - amount).rem_euclid(extent))
            ),
            5 => {
                let amounts: Vec<isize> =
                    (0..rank).map(|other| if other == axis { amount as isize } else { 0 }).collect();
                view!(shift(&amounts, Boundary::MASKED), model.along(axis, extent as usize, |at| at - amount))
            }
            6 => {
                let picks: Vec<i64> = (0..random.usize(1..20)).map(|_| random.i64(-extent..extent)).collect();
                let picked = model.along(axis, picks.len(), |at| picks[at as usize].rem_euclid(extent));
                view!(take(Array::from(picks.clone()), named), picked)
            }
            7 if rank < 4 && extent > 1 => {
                let mut shape = [&model.shape[..], &[2]].concat();
                shape[axis] -= 1;
                let slid = model.view(shape, |mut index| {
                    index[axis] += index[rank];
                    index[..rank].to_vec()
                });
                view!(windows(named, 2, 1), slid)
            }
            8 => view!(cast(if array.dtype() == DType::I64 { DType::F64 } else { DType::I64 }), model.clone()),
            _ => Self(array.clone(), lazy * 1, model.clone()),
        }
    }
}

fn cells(view: impl Into<Expr>) -> Vec<Option<i64>> {
    view.into().cast(DType::I64).eval().unwrap().to_options().unwrap()
}

fn check(seed: u64) {
    let random = &mut Rng::with_seed(seed);
    let shape: Vec<usize> = (0..random.usize(1..4)).map(|axis| random.usize(1..[40, 24, 5][axis])).collect();
    let root = counting(&shape);
    if random.bool() {
        root.mask().unwrap().assign((&root % 7).eq(3)).unwrap();
    }
    let mut stored = cells(&root);
    let whole = Chain(root.clone(), &root + 0, Model { shape, places: (0..root.len()).map(Some).collect() });
    let [target, source] = [(); 2].map(|()| (0..random.usize(..5)).fold(whole.clone(), |chain, _| chain.grow(random)));
    let old: Vec<Option<i64>> = source.2.places.iter().map(|&place| stored[place?]).collect();
    assert_eq!((cells(&source.0), cells(&source.1)), (old.clone(), old.clone()), "seed {seed}");
    let total = old.iter().flatten().copied().reduce(|a, b| a + b);
    assert_eq!(cells(source.1.sum(..)), [total], "seed {seed}");

    let fitted = source.1.flatten().take(Expr::positions(&target.2.shape) % old.len(), 0);
    let in_place = random.bool();
    target.0.assign(if in_place { &target.0 + 1 } else { fitted }).unwrap();
    let before = stored.clone();
    for (at, place) in target.2.places.iter().enumerate().filter_map(|(at, place)| Some((at, (*place)?))) {
        stored[place] = if in_place { before[place].map(|cell| cell + 1) } else { old[at % old.len()] };
    }
    assert_eq!(cells(&root), stored, "seed {seed}");
}

#[test]
fn interpreted_chains_agree_with_the_model() {
    with_tier(Tier::Interpret, || (0..400).for_each(check));
}

#[test]
fn compiled_chains_agree_with_the_model() {
    let seeds = if std::env::var_os("RAIDO_TEST_FULL").is_some() { 40 } else { 4 };
    with_tier(Tier::Compile, || (0..seeds).for_each(check));
}
