-- Conversions between the primitive types.

-- ==
-- entry: narrowing
-- input { -200 } output { 56i8 56u8 65336u16 -200i64 4294967096u64 true }
entry narrowing (x: i32) = (i8.i32 x, u8.i32 x, u16.i32 x, i32.to_i64 x, u64.i32 x, bool.i32 x)

-- ==
-- entry: widening
-- input { 200u8 } output { -56i8 200 200f16 200f32 200f64 }
entry widening (x: u8) = (i8.u8 x, i32.u8 x, f16.u8 x, f32.u8 x, f64.u8 x)

-- ==
-- entry: truncating
-- input { [2.9, -2.9, 0.0, 300.5] }
-- output { [2, -2, 0, 300] [2u8, 254u8, 0u8, 44u8] [true, true, false, true] }
entry truncating (xs: []f64) = (map i32.f64 xs, map u8.f64 xs, map bool.f64 xs)

-- ==
-- entry: not_finite
-- input { [f32.inf, -f32.inf, f32.nan] } output { [0, 0, 0] [0u64, 0u64, 0u64] }
entry not_finite (xs: []f32) = (map i32.f32 xs, map u64.f32 xs)

-- ==
-- entry: beyond_i32
-- input { [3e9, -1e20, 2147483647.5] } output { [-2147483648, -2147483648, 2147483647] 3000000000u32 }
entry beyond_i32 (xs: []f64) = (map i32.f64 xs, u32.f64 xs[0])

-- ==
-- entry: booleans
-- input { true } output { 1 1u64 1f32 true }
-- input { false } output { 0 0u64 0f32 false }
entry booleans (x: bool) = (i32.bool x, u64.bool x, f32.bool x, bool.bool x)

-- ==
-- entry: shorthands
-- input { 3 2.5f32 -1.5 } output { 3f32 3f64 2 -1 }
entry shorthands (i: i32) (x: f32) (y: f64) = (r32 i, r64 i, t32 x, t64 y)

-- ==
-- entry: representations
-- input { 1.5f32 } output { 1069547520u32 1.5f32 0 -1.5f32 4609434218613702656u64 }
entry representations (x: f32) =
  (f32.to_bits x, f32.from_bits (f32.to_bits x), f32.get_bit 31 x, f32.set_bit 31 x 1, f64.to_bits (f32.to_f64 x))
