//! Values of source types: records, sums and arrays of them, held as the leaves that [`crate::exports`] lays out.

use std::fmt::Write;
use std::time::Duration;

use raido_ir::{Scalar, ScalarType};

use crate::exports::{Export, Field, Kind, TypeId, Variant, is_tuple};
use crate::value::{Reader, scalar_text};
use crate::{Error, Exports, Instance, Value};

/// Its methods take the [`Exports`] that its type is from. Clones share their cells.
#[derive(Clone, Debug)]
pub struct Composite {
    pub ty: TypeId,
    pub leaves: Vec<Value>,
}

fn refuse<T>(message: String) -> Result<T, Error> {
    Err(Error::Usage(message))
}

impl Composite {
    /// Reads the leaves one after the other, and checks that they make a value of the type.
    pub fn read(exports: &Exports, ty: TypeId, reader: &mut Reader) -> Result<Self, Error> {
        let leaves = exports.leaves(ty).into_iter().map(|leaf| reader.read(Some(leaf))).collect::<Result<_, _>>()?;
        let value = Self { ty, leaves };
        check_leaves(exports, ty, &value.leaves, 0)?;
        Ok(value)
    }

    /// A record from its fields, or an array of records from the arrays of its fields.
    pub fn join(exports: &Exports, ty: TypeId, parts: Vec<Self>) -> Result<Self, Error> {
        let fields = fields(exports, ty)?;
        check_types(exports, &exports[ty].name, fields.iter().map(|field| field.ty), &parts)?;
        if fields.is_empty() && matches!(exports[ty].kind, Kind::Array { .. }) {
            return refuse(format!("{} has no field to give it a shape", exports[ty].name));
        }
        let mut leaves: Vec<_> = parts.into_iter().flat_map(|part| part.leaves).collect();
        if fields.is_empty() {
            leaves.push(Value::unit()?);
        }
        check_leaves(exports, ty, &leaves, 0)?;
        Ok(Self { ty, leaves })
    }

    /// The fields of a record, or their arrays for an array of records.
    pub fn split<'e>(&self, exports: &'e Exports) -> Result<Vec<(&'e str, Self)>, Error> {
        let fields = fields(exports, self.ty)?;
        let ranges = exports.ranges(fields.iter().map(|field| field.ty), 0);
        let part = |(field, range): (&'e Field, std::ops::Range<usize>)| {
            (field.name.as_str(), Self { ty: field.ty, leaves: self.leaves[range].to_vec() })
        };
        Ok(fields.iter().zip(ranges).map(part).collect())
    }

    /// The arrays of the other variants have the sizes that the type or the payload fixes, and are otherwise empty.
    pub fn construct(exports: &Exports, ty: TypeId, variant: &str, payload: Vec<Self>) -> Result<Self, Error> {
        let variants = variants(exports, ty)?;
        let Some(tag) = variants.iter().position(|other| other.name == variant) else {
            return refuse(format!("{} has no variant `{variant}`", exports[ty].name));
        };
        check_types(exports, &format!("#{variant}"), variants[tag].payload.iter().copied(), &payload)?;
        let first = exports.payload_ranges(variants, tag).first().map_or(0, |range| range.start);
        let payload: Vec<_> = payload.into_iter().flat_map(|part| part.leaves).collect();
        let given = |at: usize| payload.get(at.checked_sub(first)?);
        let blank_shapes = exports[ty].blank_shapes_beside(|at| given(at).map(Value::shape));
        let leaf = |(at, leaf): (usize, raido_ir::Type)| match given(at) {
            Some(value) => Ok(value.clone()),
            None if at == 0 => Value::from_scalar(Scalar::from_bits(ScalarType::U8, tag as u64)),
            None => Value::zeros(leaf.elem, blank_shapes.get(at).cloned().unwrap_or_else(|| vec![0; leaf.rank])),
        };
        Ok(Self { ty, leaves: exports.leaves(ty).into_iter().enumerate().map(leaf).collect::<Result<_, _>>()? })
    }

    /// The name of a sum's variant, and its payload.
    pub fn destruct<'e>(&self, exports: &'e Exports) -> Result<(&'e str, Vec<Self>), Error> {
        let variants = variants(exports, self.ty)?;
        let tag = usize::from(self.leaves[0].bytes()[0]);
        let Some(Variant { name, payload }) = variants.get(tag) else {
            return refuse(format!("this value is no variant of {}", exports[self.ty].name));
        };
        let parts = payload.iter().zip(exports.payload_ranges(variants, tag));
        Ok((name, parts.map(|(&ty, range)| Self { ty, leaves: self.leaves[range].to_vec() }).collect()))
    }

    /// An array from its elements in row-major order. Without any, the sizes within an element are zero.
    pub fn stack(exports: &Exports, ty: TypeId, shape: &[usize], elements: &[Self]) -> Result<Self, Error> {
        let (element, rank) = array_type(exports, ty)?;
        if shape.len() != rank {
            return refuse(format!("{} has rank {rank}, but the shape is {shape:?}", exports[ty].name));
        }
        if raido_runtime::Array::size_of(1, shape) != Some(elements.len()) {
            return refuse(format!("{} elements do not fill the shape {shape:?}", elements.len()));
        }
        elements.iter().try_for_each(|given| given.check_type(exports, element))?;
        let stack = |(at, leaf): (usize, raido_ir::Type)| match elements {
            [] => Value::zeros(leaf.elem, [shape, &vec![0; leaf.rank]].concat()),
            _ => Value::stack(shape, &elements.iter().map(|element| &element.leaves[at]).collect::<Vec<_>>()),
        };
        Ok(Self { ty, leaves: exports.leaves(element).into_iter().enumerate().map(stack).collect::<Result<_, _>>()? })
    }

    pub fn shape(&self, exports: &Exports) -> Result<&[usize], Error> {
        Ok(&self.leaves[0].shape()[..array_type(exports, self.ty)?.1])
    }

    /// The type of an array's elements, if `index` has a position for each axis.
    fn element_type(&self, exports: &Exports, index: &[i64]) -> Result<TypeId, Error> {
        match array_type(exports, self.ty)? {
            (element, rank) if rank == index.len() => Ok(element),
            (_, rank) => refuse(format!("{} has rank {rank}, but the index is {index:?}", exports[self.ty].name)),
        }
    }

    pub fn element(&self, exports: &Exports, index: &[i64]) -> Result<Self, Error> {
        let ty = self.element_type(exports, index)?;
        Ok(Self { ty, leaves: self.leaves.iter().map(|leaf| leaf.row(index)).collect::<Result<_, _>>()? })
    }

    /// Changes nothing if it fails. Values that share this one's cells keep the old ones.
    pub fn set_element(&mut self, exports: &Exports, index: &[i64], element: &Self) -> Result<(), Error> {
        element.check_type(exports, self.element_type(exports, index)?)?;
        let rows = self.leaves.iter_mut().zip(&element.leaves).map(|(leaf, row)| leaf.row_like(index, row));
        let rows = rows.collect::<Result<Vec<_>, _>>()?;
        rows.into_iter().zip(&element.leaves).for_each(|(target, row)| target.copy_from_slice(row.bytes()));
        Ok(())
    }

    pub fn check_type(&self, exports: &Exports, wanted: TypeId) -> Result<(), Error> {
        match exports.are_alike(self.ty, wanted) {
            true => Ok(()),
            false => refuse(format!("expected {}, but found {}", exports[wanted].name, exports[self.ty].name)),
        }
    }

    /// The value in Futhark's notation, with or without the suffixes of numbers.
    pub fn show(&self, exports: &Exports, suffixes: bool) -> Result<String, Error> {
        let show = |part: &Self| part.show(exports, suffixes);
        Ok(match &exports[self.ty].kind {
            Kind::Primitive => self.leaves[0].cells().map(|cell| scalar_text(cell, suffixes)).collect(),
            Kind::Array { element, .. } => match self.shape(exports)? {
                shape if shape.contains(&0) => {
                    let extents: String = shape.iter().map(|extent| format!("[{extent}]")).collect();
                    format!("empty({extents}{})", exports[*element].name)
                }
                shape => self.show_rows(exports, shape, &mut Vec::new(), suffixes)?,
            },
            Kind::Record(_) => {
                let fields = self.split(exports)?.into_iter().map(|(name, field)| Ok((name, show(&field)?)));
                record_text(&fields.collect::<Result<Vec<_>, Error>>()?)
            }
            Kind::Sum(_) => {
                let (variant, payload) = self.destruct(exports)?;
                let mut text = format!("#{variant}");
                for part in payload {
                    _ = match show(&part)? {
                        part if part.starts_with('-') || part.starts_with('#') && part.contains(' ') => {
                            write!(text, " ({part})")
                        }
                        part => write!(text, " {part}"),
                    };
                }
                text
            }
        })
    }

    fn show_rows(
        &self,
        exports: &Exports,
        shape: &[usize],
        index: &mut Vec<i64>,
        suffixes: bool,
    ) -> Result<String, Error> {
        let Some(&extent) = shape.get(index.len()) else {
            return self.element(exports, index)?.show(exports, suffixes);
        };
        let mut text = "[".to_owned();
        for position in 0..extent {
            index.push(position as i64);
            text += if position == 0 { "" } else { ", " };
            text += &self.show_rows(exports, shape, index, suffixes)?;
            index.pop();
        }
        Ok(text + "]")
    }
}

/// A tuple or a record, from the names and the texts of its fields.
pub fn record_text(fields: &[(&str, String)]) -> String {
    match is_tuple(fields.iter().map(|&(name, _)| name)) {
        true => format!("({})", fields.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>().join(", ")),
        false => {
            let fields: Vec<_> = fields.iter().map(|(name, text)| format!("{name} = {text}")).collect();
            format!("{{{}}}", fields.join(", "))
        }
    }
}

pub fn fields(exports: &Exports, ty: TypeId) -> Result<&[Field], Error> {
    exports.fields(ty).map_or_else(|| refuse(format!("{} has no fields", exports[ty].name)), Ok)
}

pub fn variants(exports: &Exports, ty: TypeId) -> Result<&[Variant], Error> {
    match &exports[ty].kind {
        Kind::Sum(variants) => Ok(variants),
        _ => refuse(format!("{} is not a sum type", exports[ty].name)),
    }
}

/// The type of the elements, and the rank.
pub fn array_type(exports: &Exports, ty: TypeId) -> Result<(TypeId, usize), Error> {
    match exports[ty].kind {
        Kind::Array { element, rank, .. } => Ok((element, rank)),
        _ => refuse(format!("{} is not an array type", exports[ty].name)),
    }
}

/// `taker` is the name of whatever wants these types.
pub fn check_types(
    exports: &Exports,
    taker: &str,
    wanted: impl ExactSizeIterator<Item = TypeId> + Clone,
    given: &[Composite],
) -> Result<(), Error> {
    if wanted.len() == given.len() && wanted.clone().zip(given).all(|(ty, value)| exports.are_alike(ty, value.ty)) {
        return Ok(());
    }
    let wanted: Vec<_> = wanted.map(|ty| exports[ty].name.as_str()).collect();
    let given: Vec<_> = given.iter().map(|value| exports[value.ty].name.as_str()).collect();
    refuse(format!("`{taker}` takes ({}), but is given ({})", wanted.join(", "), given.join(", ")))
}

/// The leaves of an array must agree on its shape, and a tag must name a variant. `outer` axes enclose the type.
fn check_leaves(exports: &Exports, ty: TypeId, leaves: &[Value], outer: usize) -> Result<(), Error> {
    let check_parts = |parts: Vec<TypeId>, first| {
        let ranges = exports.ranges(parts.iter().copied(), first);
        parts.into_iter().zip(ranges).try_for_each(|(part, range)| check_leaves(exports, part, &leaves[range], outer))
    };
    match &exports[ty].kind {
        Kind::Primitive => Ok(()),
        Kind::Array { element, rank, .. } => {
            let shapes = || leaves.iter().map(|leaf| &leaf.shape()[..outer + rank]);
            match shapes().zip(shapes().skip(1)).find(|(a, b)| a != b) {
                Some((a, b)) => refuse(format!("the parts of a {} have the shapes {a:?} and {b:?}", exports[ty].name)),
                None => check_leaves(exports, *element, leaves, outer + rank),
            }
        }
        Kind::Record(fields) => check_parts(fields.iter().map(|field| field.ty).collect(), 0),
        Kind::Sum(variants) => match leaves[0].bytes().iter().find(|&&tag| usize::from(tag) >= variants.len()) {
            Some(tag) => refuse(format!("{} has no variant number {tag}", exports[ty].name)),
            None => check_parts(variants.iter().flat_map(|variant| variant.payload.clone()).collect(), 1),
        },
    }
}

/// Those of the leaves of an entry point's arguments that the IR takes.
pub fn passed_leaves(entry: &Export, leaves: Vec<Value>) -> Vec<Value> {
    leaves.into_iter().enumerate().filter(|(at, _)| !entry.omitted_inputs.contains(at)).map(|(_, leaf)| leaf).collect()
}

impl Instance {
    /// Calls an entry point on the leaves of all its arguments, and gives its one result and the time that it took.
    pub fn call_export(&mut self, entry: &Export, leaves: Vec<Value>) -> Result<(Composite, Duration), Error> {
        let (mut leaves, took) = self.call_timed(&entry.name, passed_leaves(entry, leaves))?;
        for &at in &entry.omitted_outputs {
            leaves.insert(at, Value::unit()?);
        }
        Ok((Composite { ty: entry.result, leaves }, took))
    }
}
