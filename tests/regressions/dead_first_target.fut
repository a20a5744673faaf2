-- An accumulation loses its first target, and the one that stays has another type.
-- ==
-- input { [1i64, 2i64, 3i64] [true, false, false] } output { [false, true, false] }

def main [n] (xs: [n]i64) (flags: [n]bool) =
  let (even, odd) = partition (\(x, _) -> x % 2 == 0) (zip xs flags)
  in map (.1) (even ++ odd)
