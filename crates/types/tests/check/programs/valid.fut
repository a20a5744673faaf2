-- # top-level functions are generalised
def swap (a, b) = (b, a)
def x : (bool, i32) = swap (swap (swap (1, true)))
-- # records and sums are inferred from their uses
def f r = (r.x + 1i32, r : {x: i32, y: bool})
def g b : #some i32 | #none = if b then #some 1 else #none
-- # sizes depend on arguments
def grid (n: i64) (p: {m: i64}) : [n][p.m * 2]bool = replicate n (replicate (p.m * 2) true)
def x (k: i64) : [k + 1][k * 2]bool = unflatten (flatten (replicate (k + 1) (replicate (k * 2) true)))
-- # slices and ranges have sizes
def f [n] (xs: [n]i32) a b : ([b]i32, [n - a]i32, [b - a]i32, [n]i32) = (xs[:b], xs[a:], xs[a:b], xs[::-1])
def g (a: i64) b : ([b]i64, [b - a]i64, [b - a + 1]i64) = (0..<b, a..<b, a...b)
-- # a local name gives way to its definition
def f (n: i64) : [n * n + 1]i64 = let square = n * n let m = square + 1 in iota m
-- # equal expressions are equal sizes
def f (xs: []i32) = zip (iota (length (filter (> 0) xs))) (replicate (length (filter (> 0) xs)) true)
-- # related sizes stay related when a name is lost
def pair (n: i64, _: bool) = (iota n, iota (n + 1))
def f = let (a, b) = pair (3, true) in zip (a ++ [0]) b
-- # branches that differ alike share a size
def f (b: bool) = let (xs, ys) = if b then ([1i32], [true]) else ([1, 2], [true, false]) in zip xs ys
-- # a parameter's size is not tied to a branch's
def f (xs: []i32) k = match k case 0i32 -> filter (> 0) xs case 1 -> xs case _ -> xs
-- # existential results pass through lifted parameters
def f (xs: []i32) = xs |> filter (> 0) |> length
def g = iota >-> (\x -> x)
-- # `let` names an unknown size
def f (xs: []i32) = let [k] (ys: [k]i32) = filter (> 0) xs in zip ys (iota k)
-- # a coercion keeps the sizes that it does not name
def f [n] [m] (xss: [n][m]i32) : [3][m]i32 = xss :> [3][]i32
-- # a size can come from the context
def f (n: i64) : [n]bool = rep true
-- # buffers that swap keep their size
def f [n] (a: [n]i32) (b: [n]i32) : [n]i32 = (loop (a, b) for _i < 4 do (b, a)).0
-- # a loop over a parameter whose type is found later
def grow xs = loop xs for _i < 3 do xs ++ xs
def x = grow [true]
-- # a sum whose sizes are found later
def f (b: bool) (n: i64) (m: i64) : #some ([]i64) = if b then #some (iota n) else #some (iota m)
-- # a local function is polymorphic in its sizes
def f = let wrap xs = [xs] let count (xs: []i32) = length xs in (wrap [1i32], wrap [1, 2], count [1], count [])
-- # a lambda can depend on its parameter
def sum : (k: i64) -> [k]i32 -> i64 = \_k xs -> length xs
-- # size-polymorphic recursion
def total [n] (xs: [n]i32) : i32 = if n == 0 then 0 else xs[0] + total xs[1:]
def square (n: i64) (m: i64) : [n][m]i32 = if n > m then square m n :> [n][m]i32 else rep (rep 0)
-- # fields are consumed one by one
def f (r: *{a: [4]i32, b: [4]i32}) =
  let a = r.a with [0] = r.b[0]
  let r = r with a = a
  in r with b[1] = 2
-- # only the starred part of an argument is consumed
def add (dest: *[]i32, source: []i32) = dest with [0] = source[0]
def f (a: *[]i32) (b: []i32) = (add (a, b), b)
-- # a branch may return what another consumes
def f (b: bool) (xs: *[]i32) = (if b then xs with [0] = 1 else xs) with [1] = 2
-- # an update reads before it writes
def f (xs: *[]i32) = xs with [0] = xs[1] with [1] = xs[0]
-- # a loop consumes both of two buffers
def f (a: *[4]i32) (b: *[4]i32) = loop (a, b) for i < 4 do (b with [i] = a[i], a)
-- # freshness is inferred, also through a pipe
def double xs = map (* 2i32) xs
def f (xs: []i32) : (*[]i32, *[]i32) = (double xs, xs |> double)
-- # a result may alias a constant of an abstract type
module m (p: {type t val zero : t}) = {def get () = p.zero}
-- # patterns cover by combination
def f (a: bool) (s: #x | #y bool) =
  match (a, s) case (true, _) -> 0i32 case (_, #x) -> 1 case (false, #y true) -> 2 case (_, #y false) -> 3
def g (#only (x: i32): #only i32) = x
-- # a parametric module as an argument
module type value = {type t val x : t}
module twice (f: (p: value) -> value with t = (p.t, p.t)) (p: value) = f (f p)
module pair (p: value) = {type t = (p.t, p.t) def x = (p.x, p.x)}
module m = twice pair {type t = i32 def x = 1i32}
def y : i32 = m.x.0.1
-- # a module's value as a size
module vector (d: {val n : i64}) = {type t = [d.n]f32 def zero () : t = replicate d.n 0}
module three = {def n = 3i64}
module v = vector three
def x : [three.n]f32 = v.zero ()
-- # a size-lifted abstract type
module bag : {type~ t val make : i64 -> t val size : t -> i64} = {
  type~ t = []i64
  def make = iota
  def size = length
}
def f (b: bool) = bag.size (if b then bag.make 1 else bag.make 2)
-- # two inclusions that share a type
module type a = {type t val x : t}
module type both = {include a include {type t val y : t} with t = t}
module m : both with t = i32 = {type t = i32 def x = 1i32 def y = 2i32}
-- # imports, local opening and built-in operators by name
module shapes = import "lib/shapes"
import "/prelude/prelude"
def (+) (a: bool) (b: bool) = a || b
def x = (shapes.(area 2) intrinsics.+ 1, true + false)
