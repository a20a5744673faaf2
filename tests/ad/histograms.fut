-- Scatters and histograms.

import "lib/check"

type~ acc 't = intrinsics.acc t

def bins [n] (v: [n]f64) : *[3]f64 = [v[0] * v[1], v[2] / 3, 0.9]

-- ==
-- entry: special general of_rows two_axes scattered in_a_loop
-- input { [0i64, 2i64, -1i64, 2i64, 0i64, 3i64] [0.5, -1.25, 2.0, 0.75, 1.5, -0.3] } output { true }
-- input { [1i64, 1i64, 1i64, 0i64] [0.5, 0.0, 2.0, 0.25] } output { true }

entry special [n] (is: [n]i64) (xs: [n]f64) =
  let f v =
    reduce_by_index (bins v) (+) 0 is v ++ reduce_by_index (bins v) (*) 1 is v
    ++ reduce_by_index (bins v) f64.min f64.highest is (map (+ 0.1) v)
  in agrees f xs

entry general [n] (is: [n]i64) (xs: [n]f64) =
  agrees (\v -> reduce_by_index (bins v) (\x y -> x + y + v[0] * x * y) 0 is v) xs

entry of_rows [n] (is: [n]i64) (xs: [n]f64) =
  let f v =
    let rows = map (\x -> [x, f64.exp x]) v
    in flatten (hist (map2 (+)) [0, 0] 3 is rows) ++ flatten (hist (map2 (*)) [1, 1] 3 is rows)
  in agrees f xs

entry two_axes [n] (is: [n]i64) (xs: [n]f64) =
  agrees (\v -> flatten (reduce_by_index_2d [bins v, bins v] (*) 1 (zip (map (% 2) (iota n)) is) v)) xs

entry scattered [n] (is: [n]i64) (xs: [n]f64) =
  let places = map2 (\i place -> if place < 0 then place else n - 1 - i) (iota n) is
  in agrees (\v -> map (** 2) (scatter (bins v) places (map f64.sin v))) xs

entry in_a_loop [n] (is: [n]i64) (xs: [n]f64) =
  let spread (out: *acc ([3]f64)) (i: i64, x: f64) =
    loop out for j < i do if j != 1 then intrinsics.acc_write out j (x * f64.i64 (j + 1)) else out
  let f v =
    intrinsics.hist_stream (bins v) (+) 0 spread (zip is v) ++ intrinsics.hist_stream (bins v) (*) 1 spread (zip is v)
  in agrees f xs

-- Of equal values that go to one place, only one has the derivative.
-- ==
-- entry: written_twice
-- input { [1.0, 2.0] } output { [1.0, 1.0] }
entry written_twice [n] (xs: [n]f64) = vjp (\v -> f64.sum (scatter (replicate n 0) (iota n ++ iota n) (v ++ v))) xs 1

-- ==
-- entry: target_wins_ties
-- input { [1.0, 0.0] [1.0, 2.0, 2.0] } output { [1.0, 0.0] [0.0, 1.0, 0.0] }
entry target_wins_ties (target: [2]f64) (xs: [3]f64) =
  vjp (\(target, xs) -> reduce_by_index (copy target) f64.max f64.lowest [0, 1, 1] xs) (target, xs) [1, 1]
