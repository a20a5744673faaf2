-- Sequential loops.

import "lib/check"

-- ==
-- entry: counted until_small nested growing within_a_map
-- input { 0i64 } output { true }
-- input { 4i64 } output { true }

entry counted (n: i64) =
  let step v (xs, total) i = (map2 (\x w -> f64.sin (x * w + total)) xs v, total + xs[i32.to_i64 i % 3])
  in agrees (\v -> (loop state = (v, 0) for i < i32.i64 n do step v state i).0) (sample 3)

entry until_small (n: i64) =
  agrees (\v -> [loop x = v[0] * f64.i64 n while x > 0.3 do x * v[1] / 2]) (sample 2)

entry nested (n: i64) =
  agrees (\v -> [loop x = v[0] for i < n do loop y = f64.cos x for j < i do f64.sin (y * v[j] + x)]) (sample 4)

entry growing (n: i64) =
  let f (v: [2]f64) =
    let xs = loop xs = [v[0]] for i < n do map (* xs[i]) xs ++ [f64.sin (f64.sum xs * v[1])]
    in [f64.sum xs, last xs]
  in agrees f (sample 2)

entry within_a_map (n: i64) =
  agrees (\v -> tabulate 4 (\i -> loop x = v[i] for j < n - i do f64.sin (x * v[j]))) (sample 4)

-- ==
-- entry: substitution table sometimes scattering rows_in_turn
-- input { 4i64 } output { true }

entry substitution n =
  agrees (\v -> loop xs = copy v for i < n do xs with [i] = xs[i] * f64.sum (map2 (*) xs[:i] v[:i]) + 1) (sample n)

entry table n =
  let f v =
    flatten (loop t = replicate n v for i in 1..<n do
               loop t for j in 1..<n do t with [i, j] = f64.sin (t[i - 1, j] * t[i, j - 1]) + t[i - 1, j - 1])
  in agrees f (sample n)

entry sometimes n =
  agrees (\v -> loop xs = copy v for i in 1..<n do if xs[i] > 1 then xs with [i - 1] = xs[i] * xs[0] else xs) (sample n)

entry scattering n =
  agrees (\v -> loop xs = copy v for i < n do scatter xs [i, i + 2] [xs[0] * xs[i], f64.sin xs[1]]) (sample n)

entry rows_in_turn n =
  let step (t: *[n][n]f64) i =
    let t[i] = map2 (*) t[i - 1] t[i]
    in t with [0] = map2 (\x y -> f64.sin (x * y)) t[i] t[0]
  in agrees (\v -> flatten (loop t = replicate n v for i in 1..<n do step t i)) (sample n)
