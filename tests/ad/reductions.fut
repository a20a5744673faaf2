-- Reductions and scans.

import "lib/check"

def compose (a, b) (c, d) : (f64, f64) = (a * c, b * c + d)

def times (a, b, c, d) (e, f, g, h) : (f64, f64, f64, f64) = (a * e + b * g, a * f + b * h, c * e + d * g, c * f + d * h)

def rows [n] (v: [n]f64) : [][2]f64 = unflatten (take (n / 2 * 2) v)

-- ==
-- entry: simple general of_rows sums recurrences wide_scan scan_of_rows
-- input { [0.5, -1.25, 2.0, 0.75, 1.5, -0.3] } output { true }
-- input { [0.5, 0.0, 2.0, 0.75] } output { true }

entry simple [n] (xs: [n]f64) =
  agrees (\v -> [f64.sum v, f64.product v, f64.minimum v, f64.maximum v, reduce f64.max (v[0] + 5) v]) xs

-- The second operator reads a variable that has a derivative.
entry general [n] (xs: [n]f64) =
  let f v =
    let (a, b) = reduce compose (1, 0) (zip v (reverse v))
    in [a, b, reduce (\x y -> x + y + v[0] * x * y) 0 v]
  in agrees f xs

entry of_rows [n] (xs: [n]f64) =
  agrees (\v -> reduce (map2 (+)) [0, 0] (rows v) ++ reduce (map2 (*)) [1, 1] (rows v)) xs

entry sums [n] (xs: [n]f64) = agrees (\v -> map2 (*) v (scan (+) 0 (map f64.sin (scan (+) 0 v)))) xs

entry recurrences [n] (xs: [n]f64) =
  agrees (\v -> scan (*) 1 v ++ scan f64.max f64.lowest v ++ map (.1) (scan compose (1, 0) (zip v (reverse v)))) xs

entry wide_scan [n] (xs: [n]f64) =
  agrees (map (\x -> (x, 1, x * x, 2)) >-> scan times (1, 0, 0, 1) >-> map (\(a, b, c, d) -> a + b * c - d)) xs

entry scan_of_rows [n] (xs: [n]f64) =
  agrees (\v -> flatten (scan (map2 (+)) [0, 0] (rows v)) ++ flatten (scan (map2 (*)) [1, 1] (rows v))) xs

-- ==
-- entry: product_with_zeros
-- input { [2.0, 0.0, 3.0] } output { [0.0, 6.0, 0.0] }
-- input { [2.0, 0.0, 0.0] } output { [0.0, 0.0, 0.0] }
-- input { empty([0]f64) } output { empty([0]f64) }
entry product_with_zeros (xs: []f64) = vjp f64.product xs 1

-- The product wraps to zero, and the derivatives do not.
-- ==
-- entry: product_of_integers
-- input { [65536, 65536] } output { [65536, 65536] }
entry product_of_integers (xs: []i32) = vjp i32.product xs 1

-- ==
-- entry: first_wins_ties
-- input { 40i64 } output { 3i64 3.0 }
entry first_wins_ties n =
  let xs = tabulate n (\i -> f64.i64 (i % 4))
  in (i64.sum (map2 (*) (iota n) (map i64.f64 (vjp f64.maximum xs 1))), jvp f64.maximum xs (map f64.i64 (iota n)))
