-- Functions that stay calls, with what they capture passed along.

#[noinline]
def scaled [n] (factor: i32) (xs: [n]i32) : [n]i32 = map (* factor) xs

#[noinline]
def apply_twice 'a (f: a -> a) (x: a) : a = f (f x)

#[noinline]
def no_rows 't (_: t) : [0]t = []

#[noinline]
def zeros [n] () : [n]i32 = replicate n 0

#[inline]
def square (x: i32) = x * x

-- ==
-- entry: within_a_map
-- input { [[1, 2], [3, 4]] } output { [[1, 2], [27, 36]] }
entry within_a_map (m: [][]i32) = map (\row -> scaled (square row[0]) row) m

-- ==
-- entry: with_captures
-- input { [1, 2] 5 } output { [2, 8] [26, 27] 15 }
entry with_captures (xs: []i32) (k: i32) =
  ( map (\x -> apply_twice (+ x * x) 0) xs
  , apply_twice (map (+ i32.sum xs + k + 4)) xs |> map (+ 1)
  , apply_twice (+ k) k
  )

-- ==
-- entry: one_body_many_shapes
-- input { [1, 2] [3, 4, 5] } output { empty([0][2]i32) empty([0][3]i32) }
entry one_body_many_shapes (xs: []i32) (ys: []i32) = (no_rows xs, no_rows ys)

-- ==
-- entry: size_from_result
-- input { 2i64 } output { [0, 0] [0, 0, 0] }
entry size_from_result (n: i64) = (zeros () : [n]i32, zeros () : [n + 1]i32)
