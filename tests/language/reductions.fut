-- `reduce` and `scan`, with operators that do not commute and operators on arrays.

def compose (a: i32, b: i32) (c: i32, d: i32) = (a * c, b * c + d)

-- ==
-- entry: in_order
-- input { [1, 2, 3, 4] } output { 1234 [1, 12, 123, 1234] [0, 1, 12, 123] }
entry in_order (digits: []i32) =
  let steps = map (\d -> (10, d)) digits
  in ((reduce compose (1, 0) steps).1, map (.1) (scan compose (1, 0) steps), map (.1) (exscan compose (1, 0) steps))

-- ==
-- entry: long_and_in_order
-- input { 100000i64 } output { 99999i64 true }
entry long_and_in_order (n: i64) =
  let latest (a: i64) (b: i64) = if b < 0 then a else b
  in (reduce latest (-1) (iota n), scan latest (-1) (iota n) == iota n)

-- ==
-- entry: position_of_largest
-- input { [3, 9, 2, 9] } output { 9 1i64 }
entry position_of_largest [n] (xs: [n]i32) =
  let larger (a: i32, i: i64) (b, j) = if a > b || (a == b && i < j) then (a, i) else (b, j)
  in reduce_comm larger (i32.lowest, n) (zip xs (iota n))

-- ==
-- entry: of_rows
-- input { [[1, 2], [3, 4], [5, 6]] } output { [9, 12] [[1, 2], [4, 6], [9, 12]] }
entry of_rows (m: [][2]i32) = (reduce (map2 (+)) [0, 0] m, scan (map2 (+)) [0, 0] m)

-- ==
-- entry: within_rows
-- input { [[1, 2], [3, 4]] } output { [3, 7] [[1, 3], [3, 7]] }
entry within_rows (m: [][]i32) = (map (reduce (+) 0) m, map (scan (+) 0) m)
