-- What entry points take and give, and the checks on their arguments.

def three = 3i64

-- ==
-- entry: same_size
-- input { [1] [2] } output { [3] }
-- input { [1] [2, 3] }
-- error: invalid sizes.*shape \[2\] cannot match shape of type "\[1\]i32"
entry same_size [n] (xs: [n]i32) (ys: [n]i32) = map2 (+) xs ys

-- ==
-- entry: square
-- input { [[1]] } output { 1i64 }
-- input { [[1, 2]] }
-- error: invalid sizes
entry square [n] (_: [n][n]i32) = n

-- ==
-- entry: dependent
-- input { 1i64 [1, 2] } output { 2 }
-- input { 2i64 [1, 2] }
-- error: invalid sizes
entry dependent (n: i64) (xs: [n + 1]i32) = xs[n]

-- ==
-- entry: constant_size
-- input { [1, 2, 3] } output { 3 }
-- input { [1] }
-- error: invalid sizes
entry constant_size (xs: [three]i32) = xs[2]

-- ==
-- entry: array_of_pairs
-- input { [1, 2] [3, 4] } output { 11 }
-- input { [1, 2] [3] }
-- error: invalid sizes
entry array_of_pairs (ps: [](i32, i32)) = i32.sum (map (uncurry (*)) ps)

-- ==
-- entry: calls_another
-- input { [1] } output { [2] }
entry calls_another (xs: []i32) = same_size xs xs

-- ==
-- entry: main
-- input {} output { 7 }
def main () = 7i32
