-- # use after an update
def f (xs: *[]i32) =
  let ys = xs with [0] = 1
  in (xs[0], ys)
-- # use of an alias
def f (grid: *[][]i32) =
  let row = grid[0]
  let grid[1, 1] = 0
  in row
-- # use through a closure
def f (xs: *[]i32) =
  let get i = xs[i]
  let xs[0] = 1
  in get 0
-- # use after one branch has consumed
def f (b: bool) (xs: *[]i32) =
  let x = if b then (xs with [0] = 1)[1] else 0
  in x + xs[0]
-- # a parameter without a star
def f (xs: []i32) = xs with [0] = 1
-- # a top-level constant
def table = [1i32, 2]
def f (x: i32) = table with [0] = x
-- # consumption inside a lambda
def f (xs: *[]i32) = map (\i -> (xs with [i] = 0)[0]) (iota 3)
-- # consumption inside a loop
def f (xs: *[]i32) = loop sum = 0 for i < 3 do sum + (xs with [i] = 0)[0]
-- # a loop that reads what it consumes
def f (xs: *[]i32) = loop ys = xs for i < 3 do ys with [i] = xs[0]
-- # a loop whose parameters come to alias
def f (a: *[]i32) = loop (a, b) = (a, copy a) for i < 3 do let a[i] = b[i] in (a, a)
-- # an argument that is both consumed and observed
def f (xs: *[]i64) = scatter xs xs xs
-- # an argument that aliases itself
def g (pair: *([]i32, []i32)) = pair.0[0]
def f (xs: *[]i32) = g (xs, xs)
-- # the parts of a result alias each other
def f (pairs: []i32) =
  let (xs, ys) = unzip (zip pairs pairs)
  in (xs with [0] = 1, ys)
-- # a row written into its own array
def f (grid: *[][]i32) = grid with [0] = grid[1]
-- # a result that is not fresh
def f (xs: []i32) : *[]i32 = xs[1:]
-- # a result that aliases a constant, through a branch
def table = [1i32, 2]
def f (b: bool) = if b then table else [3, 4]
-- # a consuming function as an argument
def reset (xs: *[]i32) = xs with [0] = 0
def f (grid: *[][]i32) = map reset grid
-- # a partial application that consumes
def f (xs: *[]i32) =
  let write = scatter xs [0]
  in (write [1], write [2])
-- # a size that consumes
def first (xs: *[]i64) = xs[0]
def f (ns: *[]i64) (xs: [first ns]i32) = xs[0]
