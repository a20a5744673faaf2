-- `flatmap` joins arrays of different lengths.

-- ==
-- entry: with_extras
-- input { [2i64, 0i64, 1i64] }
-- output { [2i64, 0i64, 1i64] [true, false, true] [0i64, 2i64, 2i64] [0i64, 1i64, 0i64] [20i64, 0i64, 10i64] }
-- input { empty([0]i64) } output { empty([0]i64) empty([0]bool) empty([0]i64) empty([0]i64) empty([0]i64) }
entry with_extras (ns: []i64) = flatmap (\n -> (iota n, 10 * n)) ns

-- ==
-- entry: of_rows
-- input { [1i64, 2i64] } output { [[1i64, 0i64], [2i64, 0i64], [2i64, 1i64]] }
entry of_rows (ns: []i64) = (flatmap' (\n -> tabulate n (\i -> [n, i])) ns).3

-- ==
-- entry: nested
-- input { [2i64, 3i64] } output { [0i64, 0i64, 0i64, 1i64] }
entry nested (ns: []i64) = (flatmap' (\n -> (flatmap' (\i -> iota i) (iota n)).3) ns).3
