-- Narrow integers, halves, wide integers and booleans.

entry blend [n] (xs: [n]u8) (ys: [n]u8) (alphas: [n]u8) =
  map3 (\x y a -> u8.u16 ((u16.u8 x * u16.u8 a + u16.u8 y * u16.u8 (255 - a)) / 255)) xs ys alphas

entry grey [h] [w] (image: [h][w][3]u8) =
  map (map (\p -> u8.i32 ((77 * i32.u8 p[0] + 150 * i32.u8 p[1] + 29 * i32.u8 p[2]) >> 8))) image

entry upper_case [n] (text: [n]u8) = map (\c -> if c >= 'a' && c <= 'z' then c - 32 else c) text

entry quantised_layer [n] [m] (weights: [n][m]i8) (xs: [m]i8) =
  map (\row -> i32.sum (map2 (\w x -> i32.i8 w * i32.i8 x) row xs)) weights

entry audio_filter [n] [k] (samples: [n]i16) (taps: [k]i16) =
  tabulate (n - k + 1) (\i ->
    let total = i32.sum (tabulate k (\j -> i32.i16 samples[i + j] * i32.i16 (taps[j] >> 5)))
    in i16.i32 (i32.max (-32768) (i32.min 32767 (total >> 12))))

entry extremes [n] (xs: [n]u16) = (u16.minimum xs, u16.maximum xs)

entry half_axpy [n] (xs: [n]f16) (ys: [n]f16) = map2 (\x y -> 0.75 * x + y) xs ys

entry half_layer [n] [m] (weights: [n][m]f16) (xs: [m]f16) =
  map (\row -> f32.sum (map2 (\w x -> f32.f16 w * f32.f16 x) row xs)) weights

entry mix [n] (keys: [n]u64) =
  let step x shift factor = (x ^ (x >> shift)) * factor: u64
  in map (\x -> step (step (step x 30 0xbf58476d1ce4e5b9) 27 0x94d049bb133111eb) 31 1) keys

entry hamming [n] [m] (codes: [n][m]u64) (query: [m]u64) =
  map (\code -> i32.sum (map2 (\a b -> u64.popc (a ^ b)) code query)) codes

entry time_of_day [n] (seconds: [n]i32) (day: i32) = map (\s -> s % day / 60) seconds

entry agreements [n] (xs: [n]bool) (ys: [n]bool) = i64.sum (map2 (\x y -> i64.bool (x == y)) xs ys)
