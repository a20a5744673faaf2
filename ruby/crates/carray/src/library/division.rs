//! What a reduction's `axis:` may be: axes, or one of the structs by which iterators describe their pieces.

use std::ops::RangeInclusive;

use magnus::value::ReprValue;
use magnus::{Module, Object as _, RArray, RModule, RStruct, Ruby};
use raido::array::{Index, Pieces};
use raido::{Boundary, Expr, Over};
use raido_ruby_base::{Number, Object, Pinned, Result, Value, methods, nested, number, refuse, ruby_integers};
use smallvec::SmallVec;

use super::choice;
use crate::operand::extent;
use crate::{FACE, axis, expr, store, strict_integer};

static SLABS: Pinned = Pinned::new();
static WINDOWS: Pinned = Pinned::new();
static BLOCKS: Pinned = Pinned::new();
static GROUPS: Pinned = Pinned::new();

pub(super) fn define(ruby: &Ruby, native: RModule) -> Result<(), magnus::Error> {
    native.const_set("Slabs", SLABS.set(ruby.define_struct(None, ("axes",))?))?;
    native.const_set("Windows", WINDOWS.set(ruby.define_struct(None, ("offsets", "bounds", "fill"))?))?;
    native.const_set("Blocks", BLOCKS.set(ruby.define_struct(None, ("sizes",))?))?;
    native.const_set("Groups", GROUPS.set(ruby.define_struct(None, ("labels", "length"))?))?;
    methods!(FACE, native.singleton_class()?, {
        "axes" => |call| {
            let [listed, rank] = call.exactly()?;
            Ok(ruby_integers(&axes(listed, extent(rank)?)?))
        },
    });
    Ok(())
}

type Axes = SmallVec<[isize; 4]>;

/// One axis or an Array of different ones, counted from the start.
fn axes(value: Value, rank: usize) -> Result<Axes> {
    let axes: Axes = number::list(&[value], |value| Ok(axis(value, rank)? as isize))?;
    if (1..axes.len()).any(|at| axes[..at].contains(&axes[at])) {
        refuse!(Axis, "an axis is named twice in {axes:?}");
    }
    Ok(axes)
}

pub(super) enum Division {
    /// `None` stands for all axes.
    Axes {
        axes: Option<Axes>,
        keep: bool,
    },
    /// Without a boundary, only the cells whose windows fit have one.
    Windows {
        offsets: Vec<RangeInclusive<isize>>,
        boundary: Option<Boundary>,
    },
    Blocks(Vec<usize>),
    /// A label for each row-major cell.
    Groups {
        labels: Expr,
        length: usize,
    },
}

impl Division {
    #[inline]
    pub fn read(along: Option<Value>, keep: bool, cells: &Expr) -> Result<Self> {
        let Some(along) = along else { return Ok(Self::Axes { axes: None, keep }) };
        let rank = cells.shape()?.len();
        let Some(pieces) = RStruct::from_value(along) else {
            return Ok(Self::Axes { axes: Some(axes(along, rank)?), keep });
        };
        let (class, member) = (pieces.class(), |at: usize| pieces.aref::<_, Value>(at));
        if SLABS.holds(class) {
            Ok(Self::Axes { axes: Some(axes(member(0)?, rank)?), keep })
        } else if WINDOWS.holds(class) {
            let constant = Boundary::Fill(store::checked(member(2)?, cells.dtype()?)?);
            let policies = [
                ("skip", Some(constant)),
                ("constant", Some(constant)),
                ("nearest", Some(Boundary::Nearest)),
                ("truncate", None),
            ];
            Ok(Self::Windows {
                offsets: one_each(member(0)?, rank, offsets)?,
                boundary: choice(Some(member(1)?), "bounds", &policies)?,
            })
        } else if BLOCKS.holds(class) {
            Ok(Self::Blocks(one_each(member(0)?, rank, extent)?))
        } else if GROUPS.holds(class) {
            Ok(Self::Groups { labels: expr(Object::required(member(0)?)?)?.flatten(), length: extent(member(1)?)? })
        } else {
            refuse!(Value, "{} is not an axis", along.inspect())
        }
    }

    #[inline]
    pub fn divide(&self, cells: &Expr) -> raido::array::Result<Pieces> {
        Ok(match self {
            Self::Axes { axes, keep } => {
                let over = axes.as_ref().map_or(Over::all(), |axes| Over::axes(&axes[..]));
                cells.pieces(if *keep { over.keep_axes() } else { over })
            }
            Self::Windows { offsets, boundary: None } => {
                let reached = |(range, &extent): (&RangeInclusive<isize>, &usize)| {
                    Index::from(
                        range.start().max(&0).unsigned_abs()..extent.saturating_add_signed(*range.end().min(&0)),
                    )
                };
                cells.slice(offsets.iter().zip(cells.shape()?).map(reached).collect::<Vec<_>>()).rolling(offsets, None)
            }
            Self::Windows { offsets, boundary } => cells.rolling(offsets, *boundary),
            Self::Blocks(sizes) => {
                // The engine would shrink a tile to its axis, and change the places within it.
                let lack =
                    |(&size, &extent): (&usize, &usize)| (0, if extent == 0 { 0 } else { size.saturating_sub(extent) });
                let widths: Vec<_> = sizes.iter().zip(cells.shape()?).map(lack).collect();
                let is_short = widths.iter().any(|&(_, lacking)| lacking > 0);
                if is_short { cells.pad(widths, Boundary::MASKED).blocks(sizes) } else { cells.blocks(sizes) }
            }
            Self::Groups { labels, length } => cells.flatten().group_by(labels, 0, *length),
        })
    }

    /// The same pieces of the cells' flat addresses. A constant margin has none.
    pub fn divide_addresses(&self, shape: &[usize]) -> raido::array::Result<Pieces> {
        match self {
            Self::Windows { offsets, boundary: Some(Boundary::Fill(_)) } => {
                Ok(Expr::positions(shape).rolling(offsets, Boundary::Fill(Number::Masked)))
            }
            _ => self.divide(&Expr::positions(shape)),
        }
    }

    /// The shape of each piece, where they have one.
    fn piece_shape(&self, shape: &[usize]) -> Vec<usize> {
        match self {
            Self::Axes { axes: Some(axes), .. } => {
                (0..).zip(shape).filter(|(axis, _)| axes.contains(axis)).map(|(_, &extent)| extent).collect()
            }
            Self::Windows { offsets, .. } => offsets.iter().map(|range| range.clone().count()).collect(),
            Self::Blocks(sizes) => sizes.clone(),
            _ => shape.to_vec(),
        }
    }

    /// About how many cells a reduction visits.
    #[inline]
    pub fn cost(&self, shape: &[usize]) -> usize {
        let size = |shape: &[usize]| shape.iter().fold(1, |size: usize, &extent| size.saturating_mul(extent));
        match self {
            Self::Windows { .. } | Self::Blocks(_) if !shape.contains(&0) => {
                let piece = size(&self.piece_shape(shape));
                if matches!(self, Self::Blocks(_)) { size(shape).max(piece) } else { size(shape).saturating_mul(piece) }
            }
            _ => size(shape),
        }
    }

    /// Weights as [`Pieces::weighted`] takes them, from a scalar, or the shape of a piece or of the array.
    pub fn weights(&self, weights: Expr, shape: &[usize]) -> Result<Expr> {
        let (given, piece) = (weights.shape()?, self.piece_shape(shape));
        Ok(match self {
            _ if given.is_empty() => weights,
            Self::Axes { .. } if given == shape => weights,
            Self::Axes { axes: Some(axes), .. } if given == piece => {
                let extent = |(axis, &extent): (isize, &usize)| if axes.contains(&axis) { extent } else { 1 };
                weights.reshape((0..).zip(shape).map(extent).collect::<Vec<_>>())
            }
            Self::Windows { .. } | Self::Blocks(_) if given == piece => {
                weights.reshape(piece.into_iter().filter(|&size| size > 1).collect::<Vec<_>>())
            }
            Self::Groups { labels, .. } if given.iter().product::<usize>() == labels.shape()?[0] => weights.flatten(),
            _ => refuse!(Shape, "weights of shape {given:?} do not fit pieces of shape {piece:?}"),
        })
    }
}

fn one_each<T>(list: Value, rank: usize, read: fn(Value) -> Result<T>) -> Result<Vec<T>> {
    match RArray::from_value(list) {
        Some(list) if list.len() == rank => nested::items(list).map(read).collect(),
        _ => refuse!(Axis, "{} does not have one item for each of {rank} axes", list.inspect()),
    }
}

fn offsets(pair: Value) -> Result<RangeInclusive<isize>> {
    // The limits lie beyond any array, and keep a window's width from overflowing.
    let offset = |end| Ok(strict_integer(end, "an offset")?.clamp(i64::MIN / 4, i64::MAX / 4) as isize);
    let ends = one_each(pair, 2, offset)?;
    Ok(ends[0]..=ends[1])
}
