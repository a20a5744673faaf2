-- # a misspelt value
def f (xs: []i32) = lenght xs
-- # a misspelt type
type point = {x: f32, y: f32}
def origin : piont = {x = 0, y = 0}
-- # a misspelt member
module geometry = {def area (r: f32) = r * r}
def x = geometry.aera 2
-- # a member that a module type hides
module counter : {val start : i32} = {def start = 0i32 def step = 1i32}
def x = counter.step
-- # an import is not passed on
import "lib/shapes"
def x = unit
-- # two definitions
def speed = 1i32
def speed = 2i32
-- # two parameters
def f (x: i32) (y: i32, x: i32) = y
-- # two fields
def r = {a = 1i32, a = 2i32}
-- # an underscore
def f (_x: i32) = _x
-- # a short-circuiting operator
def (&&) (a: bool) (_: bool) = a

-- # a member without its module
module f32 = { def sqrt (x: f32) = x }
module f16 = f32
def main (x: f32) = sqrt x

-- # another language's type
def main (x: double) = x

-- # a use before the definition
def main (x: i32) = twice x
def twice (x: i32) = 2 * x

-- # a size that is not declared
def main (xs: [n]f32) = xs

-- # a type parameter that is not declared
def same (x: t) = x
