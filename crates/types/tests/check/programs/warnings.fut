-- # none
def main (xs: []i32) (_unused: i32) = map (+ 1) xs
-- # an unused name
def f (x: i32) = let y = x + 1 in x
-- # a defaulted parameter
def add a b = a + b
-- # a star on a scalar
def f (x: *i32) = x
-- # array equality
def f (a: [3]i32) (b: [3]i32) = a == b
-- # a size with a binding
def f (n: i64) = iota (let m = n + 1 in m * m)
-- # an inclusion that shadows a type
module type s = {type t include {type t}}
