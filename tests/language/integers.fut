-- The overloaded operators on integers.

-- ==
-- entry: divisions
-- input { 7 2 } output { 3 1 3 1 }
-- input { -7 2 } output { -4 1 -3 -1 }
-- input { 7 -2 } output { -4 -1 -3 1 }
-- input { -2147483648 -1 } output { -2147483648 0 -2147483648 0 }
entry divisions (x: i32) (y: i32) = (x / y, x % y, x // y, x %% y)

-- ==
-- entry: unsigned
-- input { 250u8 7u8 } output { 35u8 5u8 1u8 214u8 true }
entry unsigned (x: u8) (y: u8) = (x / y, x % y, x + y, x * y, x > y)

-- ==
-- entry: wrapping
-- input { 127i8 } output { -128i8 -127i8 1i8 }
-- input { -128i8 } output { -127i8 -128i8 0i8 }
entry wrapping (x: i8) = (x + 1, -x, x * x)

-- ==
-- entry: powers
-- input { 3i64 4i64 } output { 81i64 }
-- input { -2i64 5i64 } output { -32i64 }
-- input { 0i64 0i64 } output { 1i64 }
entry powers (x: i64) (y: i64) = x ** y

-- ==
-- entry: bitwise
-- input { 12 10 } output { 8 14 6 -13 }
entry bitwise (x: i32) (y: i32) = (x & y, x | y, x ^ y, !x)

-- ==
-- entry: shifts
-- input { -16i16 2i16 } output { -64i16 -4i16 16380i16 16380u16 }
entry shifts (x: i16) (n: i16) = (x << n, x >> n, x i16.>>> n, u16.i16 x >> u16.i16 n)

-- ==
-- entry: comparisons
-- input { 1 2 } output { [true, true, false, false, false, true] }
-- input { 2 2 } output { [false, true, false, true, true, false] }
entry comparisons (x: i32) (y: i32) = [x < y, x <= y, x > y, x >= y, x == y, x != y]

-- ==
-- entry: precedence
-- input { 2 } output { 19 true 64 }
entry precedence (x: i32) = (1 + x * 3 ** 2, x & 3 == 2, x << 2 + 3)

-- ==
-- entry: literals
-- input { 0 } output { 255 5 1000000 97 }
entry literals (x: i32) = (x + 0xff, x + 0b101, x + 1_000_000, x + 'a')
