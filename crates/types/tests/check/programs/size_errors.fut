-- # two size parameters
def f [n] [m] (xs: [n]i32) (ys: [m]i32) = zip xs ys
-- # two unknown sizes
def f (xs: []i32) =
  let positive = filter (> 0) xs
  let negative = filter (< 0) xs
  in zip positive negative
-- # sizes are compared by their form
def f [n] [m] (xs: [n]i32) (ys: [m]i32) : [m + n]i32 = xs ++ ys
-- # an irregular literal
def rows = [[1i32, 2], [3]]
-- # an irregular map
def f (ns: []i64) = map iota ns
-- # branches of different sizes
def f (b: bool) : [2]i32 = if b then [1, 2] else [3]
-- # a loop that grows
def f [n] (xs: [n]i32) : [n]i32 = loop xs for _i < 3 do xs ++ xs
-- # a loop that needs a size from its body
def f (xs: []i32) = loop xs for _i < 3 do map (.0) (zip xs (filter (> 0) xs))
-- # a name that is not yet in scope
def f (xs: []i64) (n: i64) = zip xs (iota n)
-- # a size needed too early
def f (xs: []i32) =
  let none = []
  let kept = filter (> 0) xs
  in none ++ [kept]
-- # an ambiguous size
def n = length (rep true)
-- # an unused size parameter
def f [n] (x: i32) = x
-- # a component of a parameter
def f (n: i64, _: bool) (xs: [n]i32) = xs[0]
-- # an existential size in a composition
def count = filter (> 0i32) >-> length
-- # an abbreviation with an unnamed size
type row = []f32
-- # an entry point's size that no argument reveals
entry f [n] (xs: [n + 1]i32) = xs[n]
