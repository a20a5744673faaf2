-- Modules, module types and abstract types.

module type stack = {
  type~ t 'a
  val empty 'a : () -> t a
  val push 'a : a -> t a -> t a
  val items 'a : t a -> []a
}

module stack : stack = {
  type~ t 'a = []a
  def empty 'a () : t a = []
  def push 'a (x: a) (s: t a) : t a = [x] ++ s
  def items 'a (s: t a) = s
}

module vector : {type t [n] val ones : (n: i64) -> t [n] val total [n] : t [n] -> i64} = {
  type t [n] = [n]i64
  def ones n = replicate n 1i64
  def total [n] (v: t [n]) = n + i64.sum v
}

module outer = {
  local def base = 100i32
  module inner = {def (+) (a: i32) (b: i32) = a * b def offset = base}
  open inner
}

-- ==
-- entry: growing_abstract_type
-- input { 3 } output { [2, 1, 0] }
-- input { 0 } output { empty([0]i32) }
entry growing_abstract_type (n: i32) = stack.items (loop s = stack.empty () for i < n do stack.push i s)

-- ==
-- entry: sized_abstract_type
-- input { 3i64 } output { [6i64, 6i64] }
entry sized_abstract_type (n: i64) = map vector.total (replicate 2 (vector.ones n))

-- ==
-- entry: opening
-- input { 3 } output { 300 12 103 }
entry opening (x: i32) = (outer.(x + offset), x outer.inner.+ 4, x + outer.offset)
