//! `printf`: its format is checked here, and each conversion goes to the host's [`crate::Printer`].

use raido_ir::{Op, Operand, Prim, Scalar, ScalarType, Tensor, Type};

use super::{Event, Lowering};
use crate::error::refuse;
use crate::syntax::{Expr, Kind};
use crate::{Place, Result, Word};

/// The most digits of a width or a precision.
const MOST_DIGITS: usize = 3;

/// A C format with at most one conversion.
#[derive(Default)]
struct Piece {
    format: String,
    takes: Option<ScalarType>,
}

impl<'a> Lowering<'a> {
    pub(super) fn printf(&mut self, arguments: &'a [Expr], place: Place) -> Result<()> {
        let Some((Expr { kind: Kind::Text(format), .. }, arguments)) = arguments.split_first() else {
            refuse!(place, "`printf` takes a format that is written out as a String")
        };
        let pieces = pieces(format, place)?;
        let parts: Vec<Operand> = self.values(arguments)?.into_iter().flat_map(|value| value.parts()).collect();
        let wanted = pieces.iter().filter(|piece| piece.takes.is_some()).count();
        if wanted != parts.len() {
            refuse!(place, "the format has {wanted} conversions for {} numbers", parts.len());
        }
        self.unit.found.is_unbounded = true;
        self.events.push(Event::Ordered("prints"));
        let address = self.address(Word::Printer);
        for (at, Piece { format, takes }) in pieces.into_iter().enumerate() {
            let bits = match takes {
                Some(ScalarType::U64) if self.code.ty(parts[at]).is_float() => {
                    refuse!(place, "conversion {} of the format takes an integer, and is given a Float", at + 1)
                }
                Some(ty) => self.code.convert(parts[at], ty),
                None => 0u64.into(),
            };
            let is_float = takes == Some(ScalarType::F64);
            let bits = if is_float { self.code.prim(Prim::Bitcast(ScalarType::U64), &[bits]) } else { bits };
            let bytes: Vec<Scalar> =
                format.bytes().chain([0]).map(|byte| Scalar::from_bits(ScalarType::U8, byte.into())).collect();
            let text = self.unit.program.add_constant(Tensor::from_cells(ScalarType::U8, &bytes));
            let text = self.code.shared(Op::Constant(text), Type::array(ScalarType::U8, 1), self.code.depth());
            self.code.push(Op::CallC { address, args: vec![text.into(), bits, is_float.into()] }, &[]);
        }
        Ok(())
    }
}

/// Cuts a format after each conversion.
fn pieces(format: &str, place: Place) -> Result<Vec<Piece>> {
    if format.contains('\0') {
        refuse!(place, "a format cannot hold a NUL");
    }
    let (mut pieces, mut text, mut rest) = (Vec::new(), String::new(), format);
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
        let (size, letter, ty) = match tail.next() {
            Some(letter @ ('d' | 'i' | 'u' | 'x' | 'X' | 'o')) => ("ll", letter, ScalarType::U64),
            Some(letter @ ('e' | 'E' | 'f' | 'F' | 'g' | 'G' | 'a' | 'A')) => ("", letter, ScalarType::F64),
            other => refuse!(place, "unsupported conversion `%{options}{}`", String::from_iter(other)),
        };
        pieces
            .push(Piece { format: format!("{}%{options}{size}{letter}", std::mem::take(&mut text)), takes: Some(ty) });
        rest = tail.as_str();
    }
    text += rest;
    pieces.extend((!text.is_empty()).then_some(Piece { format: text, takes: None }));
    Ok(pieces)
}
