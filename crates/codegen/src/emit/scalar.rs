//! The C expression of each scalar operation. Half floats arrive only as bits or in conversions.

use raido_ir::Prim;
use raido_ir::ScalarType::{self, BF16, Bool, F16, F32, F64, U64};

use crate::c::{Atom, cell_type, float_suffix, join};

/// The operation on operands of type `ty`. Assigning the result to its type finishes any wrapping.
pub fn expression(prim: Prim, ty: ScalarType, args: &[Atom]) -> String {
    let (a, b) = (args[0], args[args.len().min(2) - 1]);
    let builtin = |name: &str| format!("__builtin_{name}{}({})", float_suffix(ty), join(args, ", "));
    match prim {
        Prim::Select => format!("{a} ? {b} : {}", args[2]),
        Prim::Eq => format!("{a} == {b}"),
        Prim::Ne => format!("{a} != {b}"),
        Prim::Lt => format!("{a} < {b}"),
        Prim::Le => format!("{a} <= {b}"),
        Prim::Convert(to) => conversion(ty, to, a),
        Prim::Bitcast(to) => format!("rd_bitcast({}, {}, {a})", cell_type(ty), cell_type(to)),
        _ if !ty.is_float() => integer(prim, ty, a, b),
        Prim::Add => format!("{a} + {b}"),
        Prim::Sub => format!("{a} - {b}"),
        Prim::Mul => format!("{a} * {b}"),
        Prim::Div => format!("{a} / {b}"),
        Prim::Neg => format!("-{a}"),
        // The second choice is one instruction, so that only the test for a NaN is a branch.
        Prim::Min => format!("rd_unlikely({a} != {a}) ? {b} : rd_min({b}, {a})"),
        Prim::Max => format!("rd_unlikely({a} != {a}) ? {b} : rd_max({b}, {a})"),
        Prim::Mod => format!("rd_mod_{ty}({a}, {b})"),
        Prim::Rem => format!("rd_rem_{ty}({a}, {b})"),
        Prim::Abs => builtin("fabs"),
        Prim::Sqrt => builtin("sqrt"),
        Prim::Floor => builtin("floor"),
        Prim::Ceil => builtin("ceil"),
        Prim::Trunc => builtin("trunc"),
        Prim::Round => builtin("rint"),
        Prim::Fma => builtin("fma"),
        Prim::CopySign => builtin("copysign"),
        _ => unreachable!("{prim:?} has no expression for {ty}"),
    }
}

/// Goes through unsigned words wherever C leaves signed overflow undefined.
fn integer(prim: Prim, ty: ScalarType, a: Atom, b: Atom) -> String {
    let (bits, word) = (ty.bits(), ty.bits().max(32));
    let by_positive = b.as_int() > Some(0);
    let unsigned = format!("(u64)(u{bits}){a}");
    match prim {
        Prim::Add => format!("(u{word}){a} + {b}"),
        Prim::Sub => format!("(u{word}){a} - {b}"),
        Prim::Mul => format!("(u{word}){a} * {b}"),
        Prim::Neg => format!("-(u{word}){a}"),
        Prim::Abs => format!("{a} < 0 ? -(u{word}){a} : {a}"),
        Prim::Min => format!("rd_min({a}, {b})"),
        Prim::Max => format!("rd_max({a}, {b})"),
        Prim::And => format!("{a} & {b}"),
        Prim::Or => format!("{a} | {b}"),
        Prim::Xor => format!("{a} ^ {b}"),
        Prim::Not if ty == Bool => format!("{a} ^ 1"),
        Prim::Not => format!("~{a}"),
        Prim::Shl => format!("(u{word}){a} << ({b} & {})", bits - 1),
        Prim::Shr => format!("{a} >> ({b} & {})", bits - 1),
        Prim::Div | Prim::Quot if ty.is_unsigned() => format!("{b} ? {a} / {b} : 0"),
        Prim::Mod | Prim::Rem if ty.is_unsigned() => format!("{b} ? {a} % {b} : 0"),
        Prim::Quot if by_positive => format!("{a} / {b}"),
        Prim::Rem if by_positive => format!("{a} % {b}"),
        Prim::Div if by_positive => format!("{a} / {b} - ({a} % {b} < 0)"),
        Prim::Mod if by_positive => format!("{a} % {b} + ({a} % {b} >> {} & {b})", word - 1),
        Prim::Div => format!("rd_div_i{word}({a}, {b})"),
        Prim::Mod => format!("rd_mod_i{word}({a}, {b})"),
        Prim::Quot => format!("rd_quot_i{word}({a}, {b})"),
        Prim::Rem => format!("rd_rem_i{word}({a}, {b})"),
        Prim::IntPow => format!("rd_pow_{}({a}, {b})", if ty.is_signed() { "i64" } else { "u64" }),
        Prim::MulHi => {
            let double = match (ty.is_signed(), bits) {
                (true, 64) => "__int128",
                (false, 64) => "unsigned __int128",
                (true, _) => "i64",
                (false, _) => "u64",
            };
            format!("({double}){a} * {b} >> {bits}")
        }
        Prim::PopCount => format!("__builtin_popcountll({unsigned})"),
        Prim::Clz => format!("{a} ? __builtin_clzll({unsigned}) - {} : {bits}", 64 - bits),
        Prim::Ctz => format!("{a} ? __builtin_ctzll({unsigned}) : {bits}"),
        _ => unreachable!("{prim:?} has no expression for {ty}"),
    }
}

fn conversion(from: ScalarType, to: ScalarType, a: Atom) -> String {
    match (from, to) {
        (F16 | BF16, F32) => format!("rd_f32_from_{from}({a})"),
        (F32, F16 | BF16) => format!("rd_{to}_from_f32({a})"),
        (_, BF16) if from.is_integer() && from.bytes() == 8 => {
            format!("rd_bf16_from_f32(rd_round_to_odd(rd_integer_to_odd({a})))")
        }
        (_, F16 | BF16) => format!("rd_{to}_from_f32(rd_round_to_odd({a}))"),
        (_, Bool) => format!("{a} != 0"),
        (F32 | F64, U64) => format!("rd_saturate_u64({a})"),
        (F32 | F64, _) if to.is_integer() => format!("rd_saturate_i64({a})"),
        _ => a.to_string(),
    }
}
