-- Functions as values: closures, partial application and combinators.

def adder (x: i32) = \y -> x + y
def twice 'a (f: a -> a) = f >-> f
def (a: i32) +^ (b: i32) = 10 * a + b
def pair 'a 'b (a: a) (b: b) = (a, b)

-- ==
-- entry: closures
-- input { 3 } output { 7 13 }
entry closures (x: i32) = (adder x 4, twice (twice (adder x)) 1)

-- ==
-- entry: sections
-- input { 7 } output { 4 -4 71 17 2 }
entry sections (x: i32) = ((\f -> f 3) (x -), (`i32.mul_hi` 0) x + (3 -) x, (+^ 1) x, (1 +^) x, x `i32.min` 2)

-- ==
-- entry: combinators
-- input { 2 } output { [5, 6, 5, 12, 21, 21, 2, 2] }
entry combinators (x: i32) =
  [ x |> (* 2) |> (+ 1), (* 2) <| (+ 1) <| x, ((+ 1) <-< (* 2)) x, flip (+^) x 1
  , curry (\(a, b) -> a +^ b) x 1, uncurry (+^) (x, 1), const x true, id x
  ]

-- ==
-- entry: in_records
-- input { 5 } output { 15 4 }
entry in_records (x: i32) = let ops = {scale = (* x), less = \y -> x - y} in (ops.scale 3, ops.less 1)

-- ==
-- entry: local_polymorphism
-- input { 1 true } output { 1 true }
entry local_polymorphism (x: i32) (b: bool) =
  let first 't (xs: []t) = xs[0]
  in pair (first [x]) (first [b, false])

-- ==
-- entry: shadowing
-- input { 1 } output { 1 3 }
entry shadowing (x: i32) =
  let old () = x
  let x = x + 2
  in (old (), x)

-- ==
-- entry: point_free
-- input { [1, 2] [3, 4] } output { [13, 24] }
entry point_free = map2 (+^)
