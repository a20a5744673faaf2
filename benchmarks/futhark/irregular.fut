-- Histograms, filters, sorts and gathers. A position is given as a fraction of the length.

def position (length: i64) (fraction: f32) = i64.min (length - 1) (i64.f32 (fraction * f32.i64 length))

entry counts [n] (bins: i64) (xs: [n]f32) = hist (+) 0 bins (map (position bins) xs) (replicate n 1i32)

entry byte_counts [n] (bytes: [n]u8) = hist (+) 0 256 (map i64.u8 bytes) (replicate n 1i64)

entry group_ranges [n] (groups: i64) (keys: [n]f32) (xs: [n]f64) =
  let widen (low1, high1, sum1) (low2, high2, sum2) = (f64.min low1 low2, f64.max high1 high2, sum1 + sum2)
  in unzip3 (hist widen (f64.inf, -f64.inf, 0) groups (map (position groups) keys) (zip3 xs xs xs))

entry keep_below [n] (limit: f32) (xs: [n]f32) = filter (< limit) xs

entry split [n] (xs: [n]i32) = partition (\x -> x % 2 == 0) xs

entry gather [n] [m] (table: [m]f32) (places: [n]f32) = map (\p -> table[position m p]) places

entry shuffle [n] (stride: i64) (xs: [n]i32) = scatter (replicate n 0) (tabulate n (\i -> i * stride % n)) xs

-- The bin of each value, among edges that are the running sums of `widths`.
entry search [n] [m] (widths: [m]u8) (xs: [n]f32) =
  let edges = scan (+) 0 (map i64.u8 widths)
  let find x = (loop (low, high) = (0, m) while low < high do
                  let middle = (low + high) / 2
                  in if edges[middle] <= x then (middle + 1, high) else (low, middle)).0
  in map (position (last edges) >-> find) xs

-- A product with a matrix of compressed rows, each of up to 31 cells.
entry sparse_product [n] [k] (lengths: [n]u8) (columns: [k]f32) (values: [k]f32) (xs: [n]f32) =
  let lengths = map (\length -> i64.u8 (length % 32)) lengths
  let row end length = loop total = 0 for j in end - length..<end do total + values[j] * xs[position n columns[j]]
  in map2 row (scan (+) 0 lengths) lengths

-- Two bits at a time.
entry radix_sort [n] (keys: [n]u32) =
  loop keys for pass < 16i32 do
    let digits = map (\key -> (key >> u32.i32 (2 * pass)) & 3) keys
    let one digit = (i64.bool (digit == 0), i64.bool (digit == 1), i64.bool (digit == 2), i64.bool (digit == 3))
    let ranks = scan (\(a, b, c, d) (e, f, g, h) -> (a + e, b + f, c + g, d + h)) (0, 0, 0, 0) (map one digits)
    let (zeros, ones, twos, _) = last ranks
    let place digit (a, b, c, d) =
      match digit: u32
      case 0 -> a - 1
      case 1 -> zeros + b - 1
      case 2 -> zeros + ones + c - 1
      case _ -> zeros + ones + twos + d - 1
    in scatter (copy keys) (map2 place digits ranks) keys

-- The length is a power of two.
entry bitonic_sort [n] (xs: [n]f32) =
  loop xs for stage < i64.i32 (i64.ctz n) do
    loop xs for step < stage + 1 do
      tabulate n (\i ->
        let partner = i ^ (1 << (stage - step))
        let ascending = i & (2 << stage) == 0
        in if (i < partner) == ascending then f32.min xs[i] xs[partner] else f32.max xs[i] xs[partner])
