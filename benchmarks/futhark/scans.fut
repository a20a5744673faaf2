-- Scans and reductions, most of them with operators on tuples.

entry prefix_sums [n] (xs: [n]i32) = scan (+) 0 xs

-- y[i] = decays[i] * y[i - 1] + xs[i]
entry recurrence [n] (decays: [n]f64) (xs: [n]f64) =
  map (.1) (scan (\(a1, b1) (a2, b2) -> (a1 * a2, b1 * a2 + b2)) (1, 0) (zip decays xs))

entry segmented_sums [n] (starts: [n]u8) (xs: [n]f32) =
  let add (f1, x) (f2, y) = (f1 || f2, if f2 then y else x + y)
  in map (.1) (scan add (false, 0) (zip (map (< 8) starts) xs))

entry drawdown [n] (noise: [n]f64) =
  let prices = scan (+) 0 (map (\x -> x - 0.5) noise)
  in f64.maximum (map2 (-) (scan f64.max f64.lowest prices) prices)

entry summed_area [h] [w] (image: [h][w]u8) =
  image |> map (map i32.u8 >-> scan (+) 0) |> transpose |> map (scan (+) 0) |> transpose

-- The greatest sum of consecutive cells. The operator does not commute.
entry best_run [n] (xs: [n]i8) =
  let join (best1, left1, right1, total1) (best2, left2, right2, total2) =
    ( i32.max (i32.max best1 best2) (right1 + left2)
    , i32.max left1 (total1 + left2)
    , i32.max right2 (right1 + total2)
    , total1 + total2
    )
  let single x = let gain = i32.max x 0 in (gain, gain, gain, x)
  in (reduce join (0, 0, 0, 0) (map (i32.i8 >-> single) xs)).0

entry argmin [n] (xs: [n]f32) =
  let least (x, i) (y, j) = if x < y || (x == y && i < j) then (x, i) else (y, j)
  in (reduce_comm least (f32.inf, n) (zip xs (iota n))).1

-- The mean and the variance in one pass.
entry moments [n] (xs: [n]f64) =
  let merge (n1, mean1, squares1) (n2, mean2, squares2) =
    let count = n1 + n2
    let gap = mean2 - mean1
    let share = if count == 0 then 0 else n2 / count
    in (count, mean1 + gap * share, squares1 + squares2 + gap * gap * n1 * share)
  let (count, mean, squares) = reduce merge (0, 0, 0) (map (\x -> (1, x, 0)) xs)
  in (mean, squares / count)
