-- The modules `i8` to `u64`.

-- ==
-- entry: operators
-- input { -7 2 }
-- output { [-5, -9, -14, -4, 1, -3, -1, 49, 0, -5, -5, -28, -2] [false, true, true, true, false, false] }
entry operators (x: i32) (y: i32) =
  ( i32.([x + y, x - y, x * y, x / y, x % y, x // y, x %% y, x ** y, x & y, x | y, x ^ y, x << y, x >> y])
  , i32.([x == y, x != y, x < y, x <= y, x > y, x >= y])
  )

-- ==
-- entry: signs
-- input { -5 } output { 5 5 -1 4 -5 0 }
-- input { 0 } output { 0 0 0 -1 0 0 }
-- input { 9 } output { -9 9 1 -10 0 9 }
entry signs (x: i32) = (i32.neg x, i32.abs x, i32.sgn x, i32.not x, i32.min x 0, i32.max x 0)

-- ==
-- entry: limits
-- input {}
-- output { -128i8 32767i16 -2147483648 9223372036854775807i64 0u8 65535u16 4294967295u32 18446744073709551615u64 }
entry limits = (i8.lowest, i16.highest, i32.lowest, i64.highest, u8.lowest, u16.highest, u32.highest, u64.highest)

-- ==
-- entry: widths
-- input {} output { [8, 16, 32, 64, 8, 16, 32, 64] }
entry widths =
  [i8.num_bits, i16.num_bits, i32.num_bits, i64.num_bits, u8.num_bits, u16.num_bits, u32.num_bits, u64.num_bits]

-- ==
-- entry: bits
-- input { 40u16 } output { 2 10 3 1 32u16 41u16 }
-- input { 0u16 } output { 0 16 16 0 0u16 1u16 }
entry bits (x: u16) = (u16.popc x, u16.clz x, u16.ctz x, u16.get_bit 3 x, u16.set_bit 3 x 0, u16.set_bit 0 x 1)

-- ==
-- entry: high_halves
-- input { -100i8 } output { -40i8 -39i8 60u8 }
entry high_halves (x: i8) = (i8.mul_hi x 100, i8.mad_hi x 100 1, u8.mul_hi (u8.i8 x) 100)

-- ==
-- entry: reductions
-- input { [3i64, -1i64, 4i64] } output { 6i64 -12i64 4i64 -1i64 }
-- input { empty([0]i64) } output { 0i64 1i64 -9223372036854775808i64 9223372036854775807i64 }
entry reductions (xs: []i64) = (i64.sum xs, i64.product xs, i64.maximum xs, i64.minimum xs)
