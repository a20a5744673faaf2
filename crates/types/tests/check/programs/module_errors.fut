-- # a missing file
import "lib/shape"
-- # a cycle of imports
import "lib/ping"
-- # a missing value
module type counter = {val start : i32}
module m : counter = {def strat = 0i32}
-- # a value of another type
module type ordered = {type t val less : t -> t -> bool}
module m : ordered = {
  type t = f32
  def less (a: f32) (b: f32) = a - b
}
-- # a value that is not general enough
module m : {val same 't : t -> t} = {def same (x: i32) = x}
-- # a result that is not fresh
module m : {val get [n] : [n]i32 -> *[n]i32} = {def get [n] (xs: [n]i32) = xs}
-- # a lifted type for an unlifted one
module m : {type t} = {type^ t = i32 -> i32}
-- # an argument that lacks a type
module stack (element: {type t}) = {type t = [8]element.t}
module m = stack {def t = 1i32}
-- # a member of a parametric module
module f (p: {}) = {def x = 1i32}
def y = f.x
-- # refining a type that is not abstract
module type s = {type t = i32} with t = f32
-- # an entry point in a module
module m = {entry f (x: i32) = x}
-- # the intrinsics as a module
module m = intrinsics

-- # a package that is not there
import "lib/example.org/user/sorts/radix"

-- # an import with its extension
import "sorts.fut"

-- # another language's conversion
module f32 = {}
def main (x: i32) = f32(x)
