-- Sequential loops.

-- ==
-- entry: counted
-- input { 5 } output { 10 }
-- input { 0 } output { 0 }
-- input { -3 } output { 0 }
entry counted (n: i32) = loop total = 0 for i < n do total + i

-- ==
-- entry: narrow_counter
-- input { 127i8 } output { 8001 }
entry narrow_counter (n: i8) = loop total = 0 for i < n do total + i32.i8 i

-- ==
-- entry: over_rows
-- input { [[1, 2], [3, 4]] } output { 1234 }
entry over_rows (m: [][]i32) = loop digits = 0 for row in m do loop digits for x in row do 10 * digits + x

-- ==
-- entry: collatz
-- input { 27 } output { 111 }
-- input { 1 } output { 0 }
entry collatz (n: i32) =
  (loop (n, steps) = (n, 0i32) while n != 1 do (if n % 2 == 0 then n / 2 else 3 * n + 1, steps + 1)).1

-- ==
-- entry: exchanging
-- input { 10 } output { 55 }
entry exchanging (n: i32) = (loop (a, b) = (0i32, 1) for _i < n do (b, a + b)).0

-- ==
-- entry: growing
-- input { 3 } output { [0i64, 1i64, 1i64, 2i64, 1i64, 2i64, 2i64, 3i64] }
entry growing (n: i32) = loop xs = [0i64] for _i < n do xs ++ map (+ 1) xs

-- ==
-- entry: shrinking
-- input { [4, 7, 1, 9] } output { [9] }
entry shrinking (xs: []i32) = loop xs while length xs > 1 do filter (> i32.minimum xs) xs

-- ==
-- entry: filling
-- input { 6i64 } output { [0, 1, 1, 2, 3, 5] }
entry filling (n: i64) = loop xs = replicate n 0i32 with [1] = 1 for i in 2..<n do xs with [i] = xs[i - 1] + xs[i - 2]

-- ==
-- entry: combinators
-- input { [1, 2, 3] } output { 123 321 8 128 128 }
entry combinators (xs: []i32) =
  ( foldl (\a x -> 10 * a + x) 0 xs, foldr (\x a -> 10 * a + x) 0 xs
  , iterate 3 (* 2) xs[0], iterate_until (> 100) (* 2) xs[0], iterate_while (< 100) (* 2) xs[0]
  )
