-- Parametric modules, and modules that take them.

module type monoid = {type t val op : t -> t -> t val ne : t}

module sum (N: numeric) = {type t = N.t def op = (N.+) def ne = N.i32 0}
module largest (N: numeric) = {type t = N.t def op = N.max def ne = N.lowest}

module both (A: monoid) (B: monoid) = {
  type t = (A.t, B.t)
  def op ((a, b): t) ((c, d): t) = (A.op a c, B.op b d)
  def ne = (A.ne, B.ne)
}

module fold (M: monoid) = {def all (xs: []M.t) = reduce M.op M.ne xs}

module on_floats (F: (N: numeric) -> monoid with t = N.t) = fold (F f32)

module table (P: {val size : i64}) = {def squares = tabulate P.size (\i -> i * i)}

module statistics = fold (both (sum i32) (largest i32))
module float_sum = on_floats sum
module small = table {def size = 2i64}
module large = (\(P: {val size : i64}) -> table P) {def size = 4i64}

-- ==
-- entry: composed
-- input { [1, 5, 2] } output { 8 5 }
entry composed (xs: []i32) = statistics.all (zip xs xs)

-- ==
-- entry: higher_order
-- input { [1f32, 2.5f32] } output { 3.5f32 }
entry higher_order (xs: []f32) = float_sum.all xs

-- ==
-- entry: separate_constants
-- input {} output { [0i64, 1i64] [0i64, 1i64, 4i64, 9i64] }
entry separate_constants = (small.squares, large.squares)
