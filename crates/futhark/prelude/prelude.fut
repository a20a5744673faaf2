-- | The names that are in scope in every file.

open import "soacs"
open import "array"
open import "math"
open import "functional"
open import "ad"

-- | Short for `f32.i32`.
def r32 (x: i32) : f32 = f32.i32 x

-- | Short for `i32.f32`.
def t32 (x: f32) : i32 = i32.f32 x

-- | Short for `f64.i32`.
def r64 (x: i32) : f64 = f64.i32 x

-- | Short for `i32.f64`.
def t64 (x: f64) : i32 = i32.f64 x

-- | Logical negation, as a function.
def not (x: bool) : bool = !x

-- | Its argument, hidden from the optimiser.
def opaque 't (x: t) : t = intrinsics.opaque x

-- | Its argument. Nothing is printed.
def trace 't (x: t) : t = x

-- | Its argument. Nothing pauses.
def break 't (x: t) : t = x
