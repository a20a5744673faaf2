//! Scalars and their operations as C expressions, with the values that [`raido_ir::apply`] defines.
//!
//! A boolean is a byte, and a 16-bit float is its bits. Elementary functions are the device's own.

use raido_ir::ScalarType::{self, BF16, Bool, F16, F32, F64, I32, I64, U8, U16, U32, U64};
use raido_ir::{Operand, Prim, Scalar};

use super::{Printer, name};

pub fn c_type(ty: ScalarType) -> &'static str {
    match ty {
        Bool => U8,
        F16 | BF16 => U16,
        _ => ty,
    }
    .name()
}

/// The unsigned type in which an integer wraps without being promoted.
fn wrapping(ty: ScalarType) -> &'static str {
    if ty.bytes() == 8 { "u64" } else { "u32" }
}

pub fn atom(operand: Operand) -> String {
    match operand {
        Operand::Var(var) => name(var),
        Operand::Const(value) => literal(value),
    }
}

fn literal(value: Scalar) -> String {
    match (value.ty(), value.as_float(), value.as_int()) {
        (F32, Some(float), _) if float.is_finite() => format!("({:e}f)", float as f32),
        (F64, Some(float), _) if float.is_finite() => format!("({float:e})"),
        (ty, _, Some(small @ -0x7fff_ffff..=0x7fff_ffff)) => format!("({}){small}", c_type(ty)),
        (ty, ..) => from_bits(ty, &format!("{:#x}u", value.bits())),
    }
}

/// The value that is stored in the low bits of an unsigned word.
pub fn from_bits(ty: ScalarType, bits: &str) -> String {
    match ty {
        F32 => format!("TO_F32((u32)({bits}))"),
        F64 => format!("TO_F64((u64)({bits}))"),
        _ => format!("({})({bits})", c_type(ty)),
    }
}

/// A value's bits, extended with zeros to an unsigned word.
pub fn to_bits(ty: ScalarType, value: &str) -> String {
    match ty {
        F32 => format!("FROM_F32({value})"),
        F64 => format!("FROM_F64({value})"),
        _ => format!("({})(u{})({value})", wrapping(ty), ty.bits()),
    }
}

impl Printer<'_> {
    pub(super) fn prim(&mut self, prim: Prim, operands: &[Operand]) -> String {
        let (ty, mut args): (_, Vec<String>) =
            (self.kernel.elem(operands[0]), operands.iter().copied().map(atom).collect());
        match prim {
            Prim::Select => return format!("{} ? {} : {}", args[0], args[1], args[2]),
            Prim::Bitcast(to) => return from_bits(to, &to_bits(ty, &args[0])),
            Prim::Convert(to) => return self.convert(&args[0], ty, to),
            _ => {}
        }
        for (arg, &operand) in args.iter_mut().zip(operands) {
            if let half @ (F16 | BF16) = self.kernel.elem(operand) {
                *arg = self.convert(arg, half, F32);
            }
        }
        let comparisons = [(Prim::Eq, "=="), (Prim::Ne, "!="), (Prim::Lt, "<"), (Prim::Le, "<=")];
        match (comparisons.iter().find(|comparison| comparison.0 == prim), ty) {
            (Some((_, symbol)), _) => format!("{} {symbol} {}", args[0], args[1]),
            (None, F32 | F64) => self.on_floats(prim, ty, &args),
            (None, F16 | BF16) => {
                let wide = self.on_floats(prim, F32, &args);
                self.convert(&wide, F32, ty)
            }
            _ => self.on_integers(prim, ty, &args),
        }
    }

    /// Calls a helper function, and makes sure that it is defined.
    fn call(&mut self, result: &str, name: &str, params: &str, body: &str, args: &str) -> String {
        self.helper(format!("HELPER {result} {name}({params}) {{ {body}; }}\n"));
        format!("{name}({args})")
    }

    fn convert(&mut self, value: &str, from: ScalarType, to: ScalarType) -> String {
        match (from, to) {
            _ if from == to => value.into(),
            (F16, F32) => self.call("f32", "widen_f16", "u16 bits", "WIDEN_F16(bits)", value),
            (BF16, F32) => format!("TO_F32((u32){value} << 16)"),
            (F32, F16) => self.call("u16", "narrow_f16", "f32 x", "NARROW_F16(x)", value),
            (F32, BF16) => {
                let body =
                    "u32 b = FROM_F32(x); return x != x ? (b >> 16) | 0x40 : (b + 0x7fff + ((b >> 16) & 1)) >> 16";
                self.call("u16", "narrow_bf16", "f32 x", body, value)
            }
            // Rounding to odd first makes the second rounding give what a single one would.
            (I64 | U64, BF16) => {
                let body = format!(
                    "u64 low = x >> 53 == 0 || (x < 0 && x >> 53 == -1) ? 0 : 0x7ff; \
                     return (f64)({from})((x | ((x & low) + low)) & ~low)"
                );
                let odd = self.call("f64", &format!("{from}_to_odd"), &format!("{from} x"), &body, value);
                self.convert(&odd, F64, to)
            }
            (F64 | I32 | U32, BF16) | (F64, F16) => {
                let body = "f32 near = (f32)x; if ((f64)near == x || x != x) return near; \
                            return TO_F32((FROM_F32(near) - (u32)(fabs((f64)near) > fabs(x))) | 1u)";
                let odd = self.call("f32", "round_to_odd", "f64 x", body, &format!("(f64){value}"));
                self.convert(&odd, F32, to)
            }
            (F16 | BF16, _) | (_, F16 | BF16) => {
                let single = self.convert(value, from, F32);
                self.convert(&single, F32, to)
            }
            (_, Bool) => format!("{value} != 0"),
            (F32 | F64, _) if to.is_integer() => {
                let params = format!("{from} x");
                let limit = "9223372036854775808.0f";
                let body = format!(
                    "return x != x ? 0 : x >= {limit} ? (i64)(~(u64)0 >> 1) \
                     : x < -{limit} ? (i64)((u64)1 << 63) : (i64)x"
                );
                let signed = self.call("i64", &format!("saturate_{from}"), &params, &body, value);
                match to {
                    U64 => format!("{value} >= 2 * {limit} ? ~(u64)0 : {value} >= 0 ? (u64){value} : (u64){signed}"),
                    _ => format!("({to}){signed}"),
                }
            }
            _ => format!("({to}){value}"),
        }
    }

    fn on_floats(&mut self, prim: Prim, ty: ScalarType, args: &[String]) -> String {
        let function = |name: &str| if ty == F32 { format!("SINGLE({name})") } else { name.into() };
        let a = &args[0];
        let b = &args[args.len() - 1];
        let all = args.join(", ");
        let name = match prim {
            Prim::Add => return format!("{a} + {b}"),
            Prim::Sub => return format!("{a} - {b}"),
            Prim::Mul => return format!("{a} * {b}"),
            Prim::Div => return format!("{a} / {b}"),
            Prim::Neg => return format!("-{a}"),
            Prim::Min => return format!("{b} < {a} || {a} != {a} ? {b} : {a}"),
            Prim::Max => return format!("{b} > {a} || {a} != {a} ? {b} : {a}"),
            Prim::Mod => {
                let body =
                    format!("{ty} r = {}(a, b); return r != 0 && (r < 0) != (b < 0) ? r + b : r", function("fmod"));
                return self.call(ty.name(), &format!("mod_{ty}"), &format!("{ty} a, {ty} b"), &body, &all);
            }
            Prim::Rem => "fmod",
            Prim::Abs => "fabs",
            Prim::Sqrt => "sqrt",
            Prim::Floor => "floor",
            Prim::Ceil => "ceil",
            Prim::Trunc => "trunc",
            Prim::Round => "rint",
            Prim::Fma => "fma",
            Prim::CopySign => "copysign",
            Prim::Math(math) | Prim::Libm(math) => math.name(),
            _ => unreachable!("{prim:?} does not take {ty}"),
        };
        format!("{}({all})", function(name))
    }

    fn on_integers(&mut self, prim: Prim, ty: ScalarType, args: &[String]) -> String {
        let a = &args[0];
        let b = &args[args.len() - 1];
        let c = c_type(ty);
        let wide = wrapping(ty);
        let width = ty.bits();
        let word = ty.bits().max(32);
        let bits = to_bits(ty, a);
        let leading = |bits: &str| format!("(i32)CLZ{word}({bits}) - {}", word - width);
        match prim {
            Prim::Add => format!("({c})(({wide}){a} + ({wide}){b})"),
            Prim::Sub => format!("({c})(({wide}){a} - ({wide}){b})"),
            Prim::Mul => format!("({c})(({wide}){a} * ({wide}){b})"),
            Prim::Neg => format!("({c})(0 - ({wide}){a})"),
            Prim::Abs => format!("({c})ABS({a}, {wide})"),
            Prim::Min => format!("{b} < {a} ? {b} : {a}"),
            Prim::Max => format!("{b} > {a} ? {b} : {a}"),
            Prim::And => format!("{a} & {b}"),
            Prim::Or => format!("{a} | {b}"),
            Prim::Xor => format!("{a} ^ {b}"),
            Prim::Not if ty == Bool => format!("!{a}"),
            Prim::Not => format!("({c})~{a}"),
            Prim::Shl => format!("({c})(({wide}){a} << ({b} & {}))", width - 1),
            Prim::Shr => format!("{a} >> ({b} & {})", width - 1),
            Prim::MulHi if ty == I64 => format!("MUL_HI_I64({a}, {b})"),
            Prim::MulHi if ty == U64 => format!("MUL_HI_U64({a}, {b})"),
            Prim::MulHi => format!("({c})(((u64){a} * (u64){b}) >> {width})"),
            Prim::PopCount => format!("(i32)POPCOUNT{word}({bits})"),
            Prim::Clz => leading(&bits),
            Prim::Ctz => format!("{a} == 0 ? {width} : (i32)POPCOUNT{word}(~{bits} & ({bits} - 1))"),
            _ => self.divide_or_raise(prim, ty, &args.join(", ")),
        }
    }

    fn divide_or_raise(&mut self, prim: Prim, ty: ScalarType, args: &str) -> String {
        let wide = wrapping(ty);
        let negated = format!("({ty})(0 - ({wide})a)");
        let floors = "(a % b != 0 && (a < 0) != (b < 0))";
        let (name, body) = match (prim, ty.is_signed()) {
            (Prim::Div | Prim::Quot, false) => ("quot", "return b == 0 ? 0 : a / b".into()),
            (Prim::Mod | Prim::Rem, false) => ("rem", "return b == 0 ? 0 : a % b".into()),
            (Prim::Quot, true) => ("quot", format!("return b == 0 ? 0 : b == -1 ? {negated} : a / b")),
            (Prim::Div, true) => ("div", format!("return b == 0 ? 0 : b == -1 ? {negated} : a / b - {floors}")),
            (Prim::Rem, true) => ("rem", "return b == 0 || b == -1 ? 0 : a % b".into()),
            (Prim::Mod, true) => ("mod", format!("return b == 0 || b == -1 ? 0 : a % b + ({floors} ? b : 0)")),
            (Prim::IntPow, is_signed) => {
                let negative =
                    if is_signed { "if (b < 0) return a == 1 || a == -1 ? (b & 1 ? a : 1) : 0; " } else { "" };
                let squaring = "for (; b != 0; b >>= 1, square *= square) if (b & 1) power *= square";
                ("pow", format!("{negative}{wide} power = 1, square = a; {squaring}; return ({ty})power"))
            }
            _ => unreachable!("{prim:?} does not take {ty}"),
        };
        self.call(ty.name(), &format!("{name}_{ty}"), &format!("{ty} a, {ty} b"), &body, args)
    }
}
