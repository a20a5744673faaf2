-- Arithmetic on floats, and the exact functions of their modules.

-- ==
-- entry: operators
-- input { 7.5 -2.0 } output { 5.5 9.5 -15.0 -3.75 -0.5 0.017777778 -7.5 }
entry operators (x: f64) (y: f64) = (x + y, x - y, x * y, x / y, x % y, x ** y, -x)

-- ==
-- entry: rounding
-- input { [2.5f32, -2.5f32, 3.5f32] }
-- output { [3f32, -2f32, 4f32] [2f32, -3f32, 3f32] [2f32, -2f32, 3f32] [2f32, -2f32, 4f32] }
entry rounding (xs: []f32) = (map f32.ceil xs, map f32.floor xs, map f32.trunc xs, map f32.round xs)

-- ==
-- entry: special
-- input { 0f32 } output { [false, true, false] [true, false, false] false 1f32 1f32 }
entry special (zero: f32) =
  let (inf, nan) = (1 / zero, zero / zero)
  in (map f32.isnan [inf, nan, 1], map f32.isinf [-inf, nan, 1], nan == nan, f32.min nan 1, f32.max 1 nan)

-- ==
-- entry: constants
-- input {} output { 3.14159265 2.71828183 f64.inf -f64.inf f64.inf true true true }
entry constants =
  (f64.pi, f64.e, f64.highest, f64.lowest, f64.inf, f64.isnan f64.nan, 1 + f64.epsilon > 1, 1 + f32.epsilon / 2 == 1)

-- ==
-- entry: signs
-- input { -3f32 } output { -1f32 3f32 3f32 -2f32 }
-- input { 0f32 } output { 0f32 0f32 0f32 2f32 }
entry signs (x: f32) = (f32.sgn x, f32.abs x, f32.neg x, f32.copysign 2 x)

-- ==
-- entry: composites
-- input { 4.0 } output { 0.25 0.5 5.0 14.0 14.0 32.0 0.75 true }
entry composites (x: f64) =
  ( f64.recip x, f64.rsqrt x, f64.lerp x 8 0.25, f64.mad x 3 2, f64.fma x 3 2, f64.ldexp x 3, f64.from_fraction 3 4
  , f64.to_bits (f64.nextafter x 5) == f64.to_bits x + 1
  )

-- ==
-- entry: reductions
-- input { [1.5f32, -2f32, 4f32] } output { 3.5f32 -12f32 4f32 -2f32 }
-- input { empty([0]f32) } output { 0f32 1f32 -f32.inf f32.inf }
entry reductions (xs: []f32) = (f32.sum xs, f32.product xs, f32.maximum xs, f32.minimum xs)

-- ==
-- entry: literals
-- input { 0.0 } output { 0.5 1200.0 3.0 }
entry literals (x: f64) = (x + 5e-1, x + 1_2.0e2, x + 0x1.8p1)

-- ==
-- entry: half_neighbours
-- input { 1f16 } output { 15361u16 15359u16 15360u16 1u16 }
-- input { -1f16 } output { 48127u16 48129u16 48128u16 1u16 }
-- input { 0f16 } output { 1u16 32769u16 0u16 1u16 }
entry half_neighbours (x: f16) =
  let bits from towards = f16.to_bits (f16.nextafter from towards)
  in (bits x f16.inf, bits x (-2), bits x x, bits 0 1)
