//! `printf`: its format is checked here, and each conversion goes to the host's [`crate::Printer`].

use raido_array::DType;
use raido_ir::{Op, Operand, Prim, Scalar, ScalarType, Tensor, Type};

use super::value::describe;
use super::{Event, Lowering};
use crate::error::refuse;
use crate::syntax::{Expr, Kind};
use crate::{Place, Result, Word};

/// The most digits of a width or a precision.
const MOST_DIGITS: usize = 3;
const INTEGER: &str = "diuxXo";
const REAL: &str = "eEfFgGaA";

/// Some text, and the conversion that follows it.
struct Piece<'f> {
    text: String,
    /// Its flags, width and precision.
    options: &'f str,
    letter: char,
}

impl<'a> Lowering<'a> {
    pub(super) fn printf(&mut self, arguments: &'a [Expr], place: Place) -> Result<()> {
        let Some((Expr { kind: Kind::Text(format), .. }, arguments)) = arguments.split_first() else {
            refuse!(place, "`printf` takes a format that is written out as a String")
        };
        let ((pieces, rest), values) = (pieces(format, place)?, self.values(arguments)?);
        if pieces.len() != values.len() {
            refuse!(place, "the format has {} conversions for {} values", pieces.len(), values.len());
        }
        self.unit.found.is_unbounded = true;
        self.events.push(Event::Ordered("prints"));
        for (Piece { text, options, letter }, value) in pieces.into_iter().zip(values) {
            if REAL.contains(letter) {
                let parts: Vec<_> =
                    value.parts().iter().map(|&part| self.code.convert(part, ScalarType::F64)).collect();
                self.print(&format!("{text}%{options}{letter}"), parts[0]);
                if let Some(&im) = parts.get(1) {
                    self.print(&format!("%+{options}{letter}i"), im);
                }
            } else if value.dtype.is_inexact() {
                refuse!(place, "`%{letter}` takes an integer, and is given {}: write `%g`", describe(value.dtype));
            } else {
                let letter = if value.dtype == DType::U64 && "di".contains(letter) { 'u' } else { letter };
                let bits = self.code.convert(value.re, ScalarType::U64);
                self.print(&format!("{text}%{options}ll{letter}"), bits);
            }
        }
        if !rest.is_empty() {
            self.print(&rest, 0u64.into());
        }
        Ok(())
    }

    /// Prints an `f64` or a `u64` by a C format.
    fn print(&mut self, format: &str, value: Operand) {
        let is_float = self.code.ty(value).is_float();
        let bits = if is_float { self.code.prim(Prim::Bitcast(ScalarType::U64), &[value]) } else { value };
        let bytes: Vec<_> =
            format.bytes().chain([0]).map(|byte| Scalar::from_bits(ScalarType::U8, byte.into())).collect();
        let text = self.unit.program.add_constant(Tensor::from_cells(ScalarType::U8, &bytes));
        let text = self.code.shared(Op::Constant(text), Type::array(ScalarType::U8, 1), self.code.depth());
        let address = self.address(Word::Printer);
        self.code.push(Op::CallC { address, args: vec![text.into(), bits, is_float.into()] }, &[]);
    }
}

/// Cuts a format after each conversion, and gives what follows the last.
fn pieces(format: &str, place: Place) -> Result<(Vec<Piece<'_>>, String)> {
    if format.contains('\0') {
        refuse!(place, "a format cannot hold a NUL");
    }
    let mut pieces = Vec::new();
    let mut text = String::new();
    let mut rest = format;
    while let Some((plain, after)) = rest.split_once('%') {
        text += plain;
        if let Some(after) = after.strip_prefix('%') {
            text += "%%";
            rest = after;
            continue;
        }
        let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).take(MOST_DIGITS).count();
        let mut length = after.len() - after.trim_start_matches(['-', '+', ' ', '#', '0']).len();
        length += digits(&after[length..]);
        length += after[length..].strip_prefix('.').map_or(0, |precision| 1 + digits(precision));
        let (options, tail) = after.split_at(length);
        let mut tail = tail.trim_start_matches(['l', 'h', 'z']).chars();
        match tail.next() {
            Some(letter) if INTEGER.contains(letter) || REAL.contains(letter) => {
                pieces.push(Piece { text: std::mem::take(&mut text), options, letter });
            }
            other => refuse!(place, "unsupported conversion `%{options}{}`", String::from_iter(other)),
        }
        rest = tail.as_str();
    }
    Ok((pieces, text + rest))
}
