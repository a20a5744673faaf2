//! Histograms of one or more variables, with uniform bins or explicit edges.

use super::count::{counted, weighted};
use super::scatter::Coordinate;
use super::{lanes, require_real, require_same_shape};
use crate::error::refuse;
use crate::{Array, DType, Expr, Index, MAX_RANK, Over, Result, Value, eval_all, s};

/// How one variable is divided. A bin holds its lower edge, and the last one its upper edge too.
/// Values and edges are compared as `f64`s.
#[derive(Clone, Debug)]
pub struct Bins {
    division: Division,
    is_right_open: bool,
}

#[derive(Clone, Debug)]
enum Division {
    Uniform { count: usize, range: Option<[f64; 2]> },
    Edges(Expr),
}

impl From<usize> for Bins {
    /// Equal bins from the least finite value to the greatest.
    fn from(count: usize) -> Self {
        Self { division: Division::Uniform { count, range: None }, is_right_open: false }
    }
}

impl Bins {
    /// `count` equal bins from `low` to `high`.
    pub fn uniform(count: usize, low: f64, high: f64) -> Self {
        Self { division: Division::Uniform { count, range: Some([low, high]) }, is_right_open: false }
    }

    /// The bins between two or more edges, which never decrease.
    pub fn edges(edges: impl Into<Expr>) -> Self {
        Self { division: Division::Edges(edges.into()), is_right_open: false }
    }

    /// Leaves the last edge out of the last bin.
    pub fn right_open(self) -> Self {
        Self { is_right_open: true, ..self }
    }

    /// The edges, and each value's bin: zero below the first edge, and their number above the last.
    fn divide(&self, values: &Expr) -> Result<(Array, Coordinate)> {
        require_real("a histogram", values)?;
        let values = values.cast(DType::F64);
        let edges = match &self.division {
            Division::Uniform { count, range } => uniform_edges(*count, range.map_or_else(|| range_of(&values), Ok)?)?,
            Division::Edges(edges) => explicit_edges(edges)?,
        };
        let (count, low, high) =
            edges.with_cells(|edges: &[f64], _| (edges.len() - 1, edges[0], edges[edges.len() - 1]))?;
        let is_closed = !self.is_right_open;
        let (cells, lookup) = match self.division {
            Division::Uniform { .. } => (uniform_bin(&values, count, [low, high], is_closed), None),
            // The last edge gives way to NaN, which follows every number, or to its own neighbour.
            Division::Edges(_) => {
                let top = if high == f64::INFINITY { f64::NAN } else { high.next_up() };
                let is_moved = Expr::positions([count + 1]).eq(count) & is_closed;
                (values.clone(), Some(is_moved.choose(top, &edges).eval()?.lazy()))
            }
        };
        Ok((edges, Coordinate { cells: cells.masked_where(values.is_nan()), edges: lookup, extent: count + 2 }))
    }
}

/// The range of the finite values, widened if it is one point.
fn range_of(values: &Expr) -> Result<[f64; 2]> {
    let (finite, over) = (values.masked_invalid(), Over::all().min_count(1));
    let [low, high] = eval_all([finite.min(over.clone()), finite.max(over)])?;
    Ok(match (low.value()?, high.value()?) {
        (Value::Float(low), Value::Float(high)) if low < high => [low, high],
        (Value::Float(only), _) => [only - 0.5, only + 0.5],
        _ => [0.0, 1.0],
    })
}

fn uniform_edge(number: &Expr, count: usize, [low, high]: [f64; 2]) -> Expr {
    number * ((high - low) / count as f64) + low
}

fn uniform_edges(count: usize, range: [f64; 2]) -> Result<Array> {
    let ([low, high], width) = (range, range[1] - range[0]);
    // Bins a few units in the last place wide would defeat the one-step correction of `uniform_bin`.
    let resolution = 4.0 * (f64::EPSILON * low.abs().max(high.abs())).max(f64::MIN_POSITIVE);
    if count == 0 || !width.is_finite() || width / (count as f64) < resolution {
        refuse!(Value, "the range from {low} to {high} cannot be divided into {count} bins");
    }
    let numbers = Expr::positions([count + 1]);
    numbers.eq(count).choose(high, uniform_edge(&numbers, count, range)).eval()
}

/// Scaling finds the bin or its neighbour, and the edges that the caller sees then decide.
fn uniform_bin(values: &Expr, count: usize, range: [f64; 2], is_closed: bool) -> Expr {
    let ([low, high], last) = (range, (count - 1) as f64);
    let guess = ((values - low) * (count as f64 / (high - low))).floor().fmax(0.0).fmin(last);
    let next = &guess + 1.0;
    let upper = guess.eq(last).choose(if is_closed { high.next_up() } else { high }, uniform_edge(&next, count, range));
    let bin = values.lt(uniform_edge(&guess, count, range)).choose(&guess, values.lt(upper).choose(&next, &next + 1.0));
    bin.cast(DType::I64)
}

fn explicit_edges(edges: &Expr) -> Result<Array> {
    require_real("a histogram", edges)?;
    let edges = edges.cast(DType::F64).eval()?;
    if edges.rank() != 1 || edges.len() < 2 {
        refuse!(Shape, "bins need a list of two or more edges, not shape {:?}", edges.shape());
    }
    if !edges.slice(s![..-1])?.le(edges.slice(s![1..])).filled(false).all(..).item::<bool>()? {
        refuse!(Value, "the edges of bins cannot decrease, be NaN or be masked");
    }
    edges.values()?.copy()
}

/// Counts, which are `i64`, or sums of weights.
#[derive(Clone, Debug)]
pub struct Histogram {
    /// Any axes that were not counted over, and then an axis of bins for each variable.
    pub counts: Array,
    /// The same with a bin before and after each variable's, for the values beyond its edges.
    pub with_outliers: Array,
    /// For each variable.
    pub edges: Vec<Array>,
}

shared_methods! {
    /// How many cells fall in each bin, over some axes. NaNs and masked cells fall in none.
    pub fn histogram(&self, bins: impl Into<Bins>, over: impl Into<Over>) -> Result<Histogram> {
        histogram_nd(&[(self.lazy(), bins.into())], None, over)
    }
}

/// The joint histogram of variables of one shape, over some axes. With `weights`, which are broadcast
/// to that shape, it sums them as [`Array::bincount_weighted`] does.
pub fn histogram_nd(variables: &[(Expr, Bins)], weights: Option<Expr>, over: impl Into<Over>) -> Result<Histogram> {
    if !(1..=MAX_RANK).contains(&variables.len()) {
        refuse!(Value, "a histogram has 1 to {MAX_RANK} variables, not {}", variables.len());
    }
    let (first, over) = (&variables[0].0, over.into());
    let divide = |(values, bins): &(Expr, Bins)| {
        require_same_shape("the variables of a histogram", first, values)?;
        bins.divide(&lanes::merge(values, &over)?.0)
    };
    let (edges, coordinates): (Vec<_>, Vec<_>) = variables.iter().map(divide).collect::<Result<_>>()?;
    let totals = match weights {
        Some(weights) => weighted(&lanes::merge(&weights.broadcast_to(first.shape()?), &over)?.0, &coordinates)?,
        None => counted(&coordinates)?,
    };
    let mut shape = lanes::merge(first, &over)?.1;
    shape.extend(coordinates.iter().map(|coordinate| coordinate.extent));
    let with_outliers = totals.reshape(shape)?;
    let inner: Vec<Index> = s![Rest].into_iter().chain(variables.iter().flat_map(|_| s![1..-1])).collect();
    Ok(Histogram { counts: with_outliers.slice(inner)?, with_outliers, edges })
}
