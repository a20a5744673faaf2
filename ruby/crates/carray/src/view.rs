//! The views that move cells by their positions alone. Those of a lazy array stay lazy.

use magnus::RClass;
use magnus::value::ReprValue;
use raido::array::{INFER, Index};
use raido::{Array, Boundary, Expr};
use raido_ruby_base::range::Sequence;
use raido_ruby_base::{Call, Content, Number, Object, Result, Value, evaluate, methods, number, raise, refuse, run};
use smallvec::SmallVec;

use crate::operand::extent;
use crate::query::receiver;
use crate::{FACE, Kind, axis, store, strict_integer, wrap_view};

/// An array or an expression, which have the same views.
#[derive(Clone)]
pub(crate) enum View {
    Stored(Array),
    Lazy(Expr),
}

/// Calls one of the engine's view methods: `on_view!(view, flip(0))`.
macro_rules! on_view {
    ($view:expr, $($call:tt)*) => {
        match &$view {
            $crate::view::View::Stored(array) => array.$($call)*.map($crate::view::View::Stored),
            $crate::view::View::Lazy(expr) => $crate::view::View::lazy(expr.$($call)*),
        }
    };
}
pub(crate) use on_view;

impl View {
    /// The cells under at least one axis.
    pub fn of(object: Object) -> Result<Self> {
        Ok(if object.is_lazy() { Self::Lazy(crate::expr(object)?) } else { Self::Stored(crate::array(object)?) })
    }

    /// The receiver of a method without parameters.
    pub fn whole(call: Call) -> Result<Self> {
        Self::of(receiver(call)?)
    }

    pub fn lazy(expr: Expr) -> raido::array::Result<Self> {
        expr.dtype().and(Ok(Self::Lazy(expr)))
    }

    /// The Ruby object, which a loop such as `a = a.roll(1)` does not make ever slower to read.
    pub fn wrap(self, kind: Kind, parent: Object) -> Result<Value> {
        Ok(match self {
            Self::Stored(array) if array.strides().is_some() => wrap_view(kind, parent, array),
            Self::Stored(array) => wrap_view(kind, parent, array.with_shallow_gathers()?),
            Self::Lazy(expr) => wrap_view(kind, parent, Content::Lazy(expr)),
        })
    }

    pub fn shape(&self) -> &[usize] {
        match self {
            Self::Stored(array) => array.shape(),
            Self::Lazy(expr) => expr.shape().unwrap_or_default(),
        }
    }

    pub fn value(&self) -> Result<Number> {
        match self {
            Self::Stored(array) => Ok(array.value()?),
            Self::Lazy(expr) => Ok(evaluate(expr)?.value()?),
        }
    }

    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        Ok(on_view!(self, reshape(shape))?)
    }

    /// The positions are read now, though the cells are lazy.
    pub fn take(&self, positions: &Array, axis: usize) -> Result<Self> {
        run(positions.len(), || match self {
            Self::Stored(array) => array.take(positions, axis as isize).map(Self::Stored),
            Self::Lazy(expr) => {
                let checked = Expr::positions([self.shape()[axis]]).take(positions, 0).eval()?;
                Self::lazy(expr.take(checked, axis as isize))
            }
        })
    }
}

/// Defines methods that each make a view of the receiver, with the class of that view.
macro_rules! views {
    ($class:expr, { $($($name:literal)|+ => $kind:ident: $make:expr,)* }) => {
        methods!(FACE, $class, { $($($name)|+ => |call| make_view(call, Kind::$kind, $make),)* })
    };
}

pub(crate) fn define(class: RClass) {
    views!(class, {
        "reshape" => Stride: reshape,
        "flatten" => Stride: |call, view| call.expect_count(0).and(Ok(on_view!(view, flatten())?)),
        "transpose" | "T" => Transpose: transpose,
        "flip" | "reverse" => Stride: flip,
        "diagonal" => Stride: diagonal,
        "unfold" => Stride: unfold,
        "as_strided" => Stride: as_strided,
        "broadcast_to" => Repeat: broadcast_to,
        "shift" => Shift: shift,
        "roll" => Roll: roll,
        "tile" => Tile: |call, view| Ok(on_view!(view, tile(number::list(call.args, extent)?))?),
        "window" => Window: window,
    });
}

fn make_view(call: Call, kind: Kind, make: fn(Call, View) -> Result<View>) -> Result<Value> {
    let object = call.object()?;
    make(call, View::of(object)?)?.wrap(kind, object)
}

fn axes(values: &[Value], rank: usize) -> Result<SmallVec<[isize; 4]>> {
    let axes = number::list(values, |value| Ok(axis(value, rank)? as isize))?;
    if (0..axes.len()).any(|at| axes[..at].contains(&axes[at])) {
        refuse!(Axis, "{axes:?} names an axis twice");
    }
    Ok(axes)
}

fn amounts(values: &[Value]) -> Result<SmallVec<[isize; 4]>> {
    number::list(values, |value| Ok(strict_integer(value, "an amount")? as isize))
}

/// `-1` and `:~` stand for the extent that is left, and `nil` for the array's own at that place.
fn reshape(call: Call, view: View) -> Result<View> {
    let wanted = number::list(call.args, |value| match number::fixnum(value) {
        Some(-1) => Ok(Some(INFER)),
        _ if raido_ruby_base::with_symbol_name(value, |name| name == "~") == Some(true) => Ok(Some(INFER)),
        _ => (!value.is_nil()).then(|| extent(value)).transpose(),
    })?;
    let own = view.shape();
    let inferred = wanted.iter().position(|&extent| extent == Some(INFER));
    let own_at = |at: usize| match inferred.is_some_and(|inferred| inferred < at) {
        true => own.get((own.len() + at).checked_sub(wanted.len())?).copied(),
        false => own.get(at).copied(),
    };
    match wanted
        .iter()
        .enumerate()
        .map(|(at, extent)| extent.or_else(|| own_at(at)))
        .collect::<Option<SmallVec<[_; 4]>>>()
    {
        Some(shape) if !shape.is_empty() => view.reshape(&shape),
        _ => refuse!(Shape, "reshape needs at least one extent, and nil only where shape {own:?} has an axis"),
    }
}

fn transpose(call: Call, view: View) -> Result<View> {
    if call.args.is_empty() {
        return Ok(on_view!(view, transpose())?);
    }
    Ok(on_view!(view, permute(axes(call.args, view.shape().len())?))?)
}

fn flip(call: Call, view: View) -> Result<View> {
    let (rank, flipped) = (view.shape().len(), axes(call.args, view.shape().len())?);
    let step = |axis: usize| if flipped.is_empty() || flipped.contains(&(axis as isize)) { -1 } else { 1 };
    let subscripts: SmallVec<[Index; 4]> = (0..rank).map(|axis| Index::from(..).step_by(step(axis))).collect();
    Ok(on_view!(view, slice(&subscripts))?)
}

fn diagonal(call: Call, view: View) -> Result<View> {
    let (call, [named, pair]) = call.keywords(["offset", "axis"])?;
    let ([], [offset]) = call.positional()?;
    if offset.and(named).is_some() {
        refuse!(Value, "the offset is given twice");
    }
    let offset = offset.or(named).map_or(Ok(0), |offset| strict_integer(offset, "the offset"))? as isize;
    let pair = pair.map_or(Ok(smallvec::smallvec![0, 1]), |pair| axes(&[pair], view.shape().len()))?;
    let &[first, second] = &pair[..] else { refuse!(Axis, "a diagonal lies in two axes, not {pair:?}") };
    Ok(on_view!(view, diagonal(offset, [first, second]))?)
}

/// Windows over the leading axes. Their own axes come before those that are left.
fn unfold(call: Call, mut view: View) -> Result<View> {
    let (call, [steps]) = call.keywords(["step"])?;
    let (lengths, rank) = (number::list(call.args, extent)?, view.shape().len());
    let steps = match steps {
        Some(step) if magnus::RArray::from_value(step).is_some() => number::list(&[step], extent)?,
        step => smallvec::smallvec![step.map_or(Ok(1), extent)?; lengths.len()],
    };
    if !(1..=rank).contains(&lengths.len()) || steps.len() != lengths.len() || lengths.contains(&0) {
        refuse!(Shape, "windows {lengths:?} with steps {steps:?} do not fit shape {:?}", view.shape());
    }
    for (axis, (&length, &step)) in lengths.iter().zip(&steps).enumerate() {
        view = on_view!(view, windows(axis as isize, length, step))?;
        view = on_view!(view, move_axis(-1, (lengths.len() + axis) as isize))?;
    }
    Ok(view)
}

/// Strides and offset count bytes of the cells in row-major order, and may not leave those.
fn as_strided(call: Call, view: View) -> Result<View> {
    let (call, [Some(shape), Some(strides), offset]) = call.keywords(["shape", "strides", "offset"])? else {
        raise!(exception_arg_error, "as_strided needs shape: and strides:");
    };
    let bytes = receiver(call)?.dtype()?.bytes() as i64;
    let in_cells = |value| match strict_integer(value, "a stride or an offset")? {
        distance if distance % bytes == 0 => Ok(distance / bytes),
        distance => refuse!(Value, "{distance} bytes are no whole number of cells of {bytes}"),
    };
    let shape = number::list(&[shape], extent)?;
    let strides = number::list(&[strides], in_cells)?;
    if shape.is_empty() {
        refuse!(Shape, "an array has at least one axis");
    }
    Ok(on_view!(view, restrided(offset.map_or(Ok(0), in_cells)?, &shape, &strides))?)
}

/// Pairs axes from the right. An axis that the array lacks cannot be longer than 1.
fn broadcast_to(call: Call, view: View) -> Result<View> {
    let wanted = number::list(call.args, extent)?;
    let is_scalar = crate::is_scalar(call.object()?);
    let mut own = view.shape().iter().rev().peekable();
    let mut narrow: Vec<Option<usize>> = Vec::new();
    for &extent in wanted.iter().rev() {
        let paired = own.next_if(|&&own| own == extent || own == 1).copied();
        narrow.push(paired.or((extent == 1 || is_scalar).then_some(1)));
    }
    match narrow.into_iter().rev().collect::<Option<Vec<_>>>().filter(|_| own.peek().is_none()) {
        Some(narrow) => Ok(on_view!(view.reshape(&narrow)?, broadcast_to(&wanted))?),
        None => raise!(
            exception_runtime_error,
            "cannot broadcast shape {:?} to {wanted:?}: only axes of size 1 stretch, so add them with :_",
            view.shape()
        ),
    }
}

fn filling(call: Call, fill: Option<Value>) -> Result<Boundary> {
    let dtype = call.object()?.dtype()?;
    Ok(Boundary::Fill(fill.map_or(Ok(Number::Int(0)), |fill| store::checked(fill, dtype))?))
}

fn shift(call: Call, view: View) -> Result<View> {
    let (call, [fill]) = call.keywords(["fill_value"])?;
    Ok(on_view!(view, shift(amounts(call.args)?, filling(call, fill)?))?)
}

/// The axes without an amount stay as they are.
fn roll(call: Call, view: View) -> Result<View> {
    let mut amounts = amounts(call.args)?;
    amounts.resize(amounts.len().max(view.shape().len()), 0);
    Ok(on_view!(view, shift(&amounts, Boundary::Wrap))?)
}

/// A block whose ranges may reach beyond the array, and do not count from its end.
fn window(call: Call, view: View) -> Result<View> {
    let (call, [fill, bounds]) = call.keywords(["fill_value", "bounds"])?;
    let policy: String = bounds.map_or(Ok("fill".into()), |bounds| bounds.funcall("to_s", ()))?;
    if call.args.len() != view.shape().len() {
        refuse!(Shape, "a window of shape {:?} takes one range for each axis", view.shape());
    }
    let (mut starts, mut shape) = (Vec::new(), Vec::new());
    for (&range, &extent) in call.args.iter().zip(view.shape()) {
        let (first, last) = window_ends(range, extent)?;
        let least = match &*policy {
            "strict" => 0,
            "ruby" => -(extent as i64),
            _ => i64::MIN,
        };
        if least > i64::MIN && (first < least || last >= extent as i64) {
            refuse!(Index, "the window {first}..{last} leaves an axis of extent {extent}");
        }
        starts.push(first);
        shape.push(usize::try_from(i128::from(last) - i128::from(first) + 1).unwrap_or(usize::MAX));
    }
    let boundary = match (&*policy, fill) {
        ("fill", _) => filling(call, fill)?,
        ("nearest" | "strict", None) => Boundary::Nearest,
        ("ruby", None) => Boundary::Wrap,
        ("nearest" | "strict" | "ruby", _) => refuse!(Value, "bounds: :{policy} takes no fill_value:"),
        _ => refuse!(Value, "bounds: is :fill, :nearest, :ruby or :strict, not {policy}"),
    };
    Ok(on_view!(view, extended(&starts, &shape, boundary))?)
}

fn window_ends(range: Value, extent: usize) -> Result<(i64, i64)> {
    let end = |end| strict_integer(end, "the end of a window");
    let (first, last) = match Sequence::of(range)? {
        _ if range.is_nil() => return Ok((0, extent as i64 - 1)),
        Some(range) if number::fixnum(range.step) == Some(1) => {
            let last = range.end.map(end).transpose()?.map(|last| last.saturating_sub(range.excludes_end.into()));
            (range.begin.map_or(Ok(0), end)?, last.unwrap_or(extent as i64 - 1))
        }
        Some(_) => refuse!(Value, "a window's range has a step of 1"),
        None => (end(range)?, end(range)?),
    };
    if last < first.saturating_sub(1) {
        refuse!(Value, "a window's range runs forwards, and does not count from the end: {first}..{last}");
    }
    Ok((first, last))
}
