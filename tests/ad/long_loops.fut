-- Loops that would be too slow if each iteration copied its array, or too large without checkpoints.

import "lib/check"

-- ==
-- entry: cells rows table
-- compiled input { 1000000i64 } output { true }

entry cells n =
  gradient_agrees (\v -> f64.sum (loop xs = copy v for i in 1..<n do xs with [i] = f64.sin (xs[i - 1] * xs[i]))) (sample n)

entry rows n =
  let step (t: *[][4]f64) i = t with [i] = map (\j -> f64.sin (t[i - 1, j] * t[i, 3 - j])) (iota 4)
  in gradient_agrees (\v -> f64.sum (flatten (loop t = copy (unflatten v) for i in 1..<n / 4 do step t i)))
                     (sample (n / 4 * 4))

entry table (n: i64) =
  let fill (t: *[][100]f64) i = loop t for j in 1..<100 do t with [i, j] = f64.sin (t[i - 1, j] * t[i, j - 1]) + t[i, j]
  in gradient_agrees (\v -> f64.sum (flatten (loop t = copy (unflatten v) for i in 1..<n / 100 do fill t i)))
                     (sample (n / 100 * 100))

-- Within a map a segment has a mebibyte of tape, so these have several.
-- ==
-- entry: checkpoints ragged_checkpoints restored_checkpoints
-- compiled input { 2i64 100001i64 } output { true }

def in_a_map (count: i64) (f: [3]f64 -> f64) =
  gradient_agrees (\v -> f64.sum (map f (unflatten v))) (sample (count * 3))

entry checkpoints count (n: i64) =
  in_a_map count (\v -> f64.sum (loop xs = v for _i < n do map2 (\x w -> x + 1e-5 * f64.sin (x * w)) xs v))

entry ragged_checkpoints count (n: i64) =
  let step (xs: []f64) i = let total = f64.sum xs in tabulate (i % 3 + 1) (\j -> xs[0] + 1e-5 * f64.sin (total * f64.i64 (j + 1)))
  in in_a_map count (\v -> f64.sum (loop xs = v[:2] for i < n do step xs i))

entry restored_checkpoints count (n: i64) =
  let step (xs: *[]f64) i = xs with [i % 6] = xs[i % 6] + 1e-5 * f64.sum (map (\x -> x * x / 9) xs)
  in in_a_map count (\v -> f64.sum (loop xs = flatten (replicate count v) for i < n do step xs i))

-- ==
-- entry: inner_while
-- compiled input { 500000i64 } output { true }
entry inner_while n =
  let settle (xs: *[]f64) i =
    (loop (xs, j) = (xs, i) while j > 0 && j > i - 3 && xs[j] > 0.7 do (xs with [j] = f64.sin (xs[j] * xs[j - 1]), j - 1)).0
  in gradient_agrees (\v -> f64.sum (loop xs = copy v for i < n do settle xs i)) (sample n)
