-- Size parameters, size expressions and existential sizes.

type matrix [n] [m] = [n][m]i32
type~ bag = ?[n].([n]i32, [n]bool)

def columns [n] [m] (_: matrix [n] [m]) = m
def positives (xs: []i32) : bag = let ys = filter (> 0) xs in (ys, map (> 1) ys)
def less_one [n] (_: [n + 1]i32) = n

-- ==
-- entry: parameters
-- input { [[1, 2, 3]] } output { 3i64 }
-- input { empty([0][7]i32) } output { 7i64 }
entry parameters (m: [][]i32) = columns m

-- ==
-- entry: existential
-- input { [2, -1, 1] } output { 2i64 [2, 0] }
entry existential (xs: []i32) =
  let [k] (ys: [k]i32, large: [k]bool) = positives xs
  in (k, map2 (\y keep -> if keep then y else 0) ys large)

-- ==
-- entry: from_expressions
-- input { [1, 2] } output { 2i64 }
entry from_expressions (xs: []i32) = less_one (xs ++ [0])

-- ==
-- entry: splitting
-- input { [1, 2, 3] 1i64 } output { [1] [2, 3] }
entry splitting [n] (xs: [n]i32) (i: i64) = split (xs :> [i + (n - i)]i32)

-- ==
-- entry: from_context
-- input { [1, 2] } output { [6, 7] }
entry from_context (xs: []i32) = map2 (+) xs (rep 5)

-- ==
-- entry: branches
-- input { true } output { [[1, 2]] }
-- input { false } output { [[3, 4], [5, 6]] }
entry branches (b: bool) = if b then [[1i32, 2]] else [[3, 4], [5, 6]]

-- ==
-- entry: computed_rows
-- input { [1i64, 2i64] } output { [[1i64, 1i64, 1i64], [2i64, 2i64, 2i64]] }
-- input { empty([0]i64) } output { empty([0][0]i64) }
entry computed_rows (xs: []i64) = map (\x -> replicate (i64.sum xs) x) xs
