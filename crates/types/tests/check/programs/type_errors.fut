-- # a body against its annotation
def half (x: f32) : i32 =
  let y = x / 2
  in y
-- # an argument
def scale (factor: f32) (x: f32) = factor * x
def y = scale 2 true
-- # operands
def f (a: i32) (b: i64) = a + b
-- # a float where integers are needed
def f (x: i32) = x << 1.5
-- # branches
def f (b: bool) = if b then (1i32, true) else (2i32, 3i32)
-- # too many arguments
def inc (x: i32) = x + 1
def y = inc 1 2
-- # a misspelt field
def f (p: {width: i32, height: i32}) = p.heigth
-- # records with other fields
def p : {x: i32, y: i32} = {x = 1, z = 2}
-- # a misspelt constructor
type light = #green | #yellow
def l : light = #yelow
-- # a payload of the wrong length
def f (s: #circle f32) = match s case #circle x y -> x + y
-- # an ambiguous record
def f r = r.x
-- # a circular type
def f x = x x
-- # an array of functions
def fs = [\(x: i32) -> x]
-- # a function from a branch
def f (b: bool) = if b then (+ 1i32) else (* 2)
-- # comparing an abstract type
def same 't (a: t) (b: t) = a == b
-- # a literal out of bounds
def x : u8 = 300
-- # two abstract types
module type unit = {type t val one : t}
module metres : unit = {type t = f32 def one = 1f32}
module seconds : unit = metres
def xs = [metres.one, seconds.one]
-- # a local function has one type
def f = let same x = x in (same 1i32, same true)
-- # a polymorphic entry point
def main x = x
-- # a higher-order entry point
entry twice (f: i32 -> i32) (x: i32) = f (f x)
-- # recursion that changes a function argument
def f (g: i32 -> i32) (n: i32) : i32 = if n == 0 then g 0 else f (g >-> g) (n - 1)

-- # an index after a space
def main (xs: []i32) = xs [0]

-- # an operator on an array
def main (xs: []f32) = xs * 2

-- # a caret for a power
def main (x: f32) = x ^ 2

-- # a bare negative argument
def f (x: i32) = x
def main (x: i32) = f -x

-- # arguments for a tuple
def f (a: i32, b: i32) = a + b
def main = f 1 2

-- # a tuple for arguments
def f (a: i32) (b: i32) = a + b
def main = f (1, 2)
