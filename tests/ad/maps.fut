-- Nests of maps, and each way in which one can read an array.

import "lib/check"

def dot xs ys = f64.sum (map2 (*) xs ys)

def square [n] (d: i64) (v: [n]f64) : [d][d]f64 = unflatten (take (d * d) v)

-- ==
-- entry: product stencil convolution diagonal triangle pairs guarded_rows
-- input { 3i64 } output { true }

entry product d =
  agrees (\v -> let a = square d v in flatten (map (\row -> map (dot row) (transpose a)) a)) (sample (d * d))

entry stencil d =
  let f v =
    let a = square d v
    let at i j = if i < 0 || j < 0 || i >= d || j >= d then 0 else a[i, j]
    in flatten (tabulate_2d d d (\i j -> at (i - 1) j * at (i + 1) j + at i (j - 1) - at i (j + 1) * a[i, j]))
  in agrees f (sample (d * d))

entry convolution d = agrees (\v -> tabulate 4 (\i -> f64.sum (tabulate d (\k -> v[i + k] * v[k])))) (sample (d + 4))

entry diagonal d = agrees (\v -> let a = square d v in tabulate d (\i -> a[i, i] * a[0, i])) (sample (d * d))

entry triangle d =
  agrees (\v -> let a = square d v in tabulate d (\i -> dot a[i, :i] (map f64.exp v[:i]))) (sample (d * d))

entry pairs d = agrees (\v -> map (\x -> f64.sum (map (\y -> f64.exp (x * y)) v)) v) (sample d)

entry guarded_rows d =
  let f v = map (\row -> if row[0] > 1 then dot row (take d v) else row[1] * row[2]) (square d v)
  in agrees f (sample (d * d))

-- Sums of outer products run in blocks: none, one that is partly filled, and several.
-- ==
-- entry: layers
-- input { 0i64 3i64 } output { true }
-- input { 5i64 3i64 } output { true }
-- input { 300i64 3i64 } output { true }
entry layers count d =
  let f (v: []f64) =
    let (first, second) = (square d v, square d v[d * d:])
    let points = unflatten (take (count * d) v[2 * d * d:])
    let loss point = f64.sum (map (\row -> dot row (map (dot point >-> f64.sin) first) ** 2) second) * v[0]
    in f64.sum (map loss points)
  in gradient_agrees f (sample (2 * d * d + count * d))

-- The value that `vjp2` gives is that of the function.
-- ==
-- entry: with_value
-- input { [0.0, 0.0] } output { 4.0 [4.0, 4.0] }
entry with_value (xs: []f64) = vjp2 (\v -> f64.sum (map f64.exp v) ** 2) xs 1
