-- | A module for each primitive type, and the module types that they share.

-- | Conversions from each primitive type. Integers wrap, and extend a sign only from one signed type
-- to another. Floats are cut towards zero.
module type from_prim = {
  type t
  val i8 : i8 -> t
  val i16 : i16 -> t
  val i32 : i32 -> t
  val i64 : i64 -> t
  val u8 : u8 -> t
  val u16 : u16 -> t
  val u32 : u32 -> t
  val u64 : u64 -> t
  val f16 : f16 -> t
  val f32 : f32 -> t
  val f64 : f64 -> t
  val bool : bool -> t
}

-- | What integers and floats have in common.
module type numeric = {
  include from_prim
  val (+) : t -> t -> t
  val (-) : t -> t -> t
  val (*) : t -> t -> t
  val (/) : t -> t -> t
  val (%) : t -> t -> t
  val (**) : t -> t -> t
  val to_i64 : t -> i64
  val (==) : t -> t -> bool
  val (<) : t -> t -> bool
  val (>) : t -> t -> bool
  val (<=) : t -> t -> bool
  val (>=) : t -> t -> bool
  val (!=) : t -> t -> bool
  val neg : t -> t
  -- | A NaN loses to a number, here and in `min`.
  val max : t -> t -> t
  val min : t -> t -> t
  val abs : t -> t
  -- | -1 below zero and 1 above it; otherwise the argument.
  val sgn : t -> t
  -- | The ends of the type: the infinities, for a float.
  val highest : t
  val lowest : t
  val sum [n] : [n]t -> t
  val product [n] : [n]t -> t
  val maximum [n] : [n]t -> t
  val minimum [n] : [n]t -> t
}

-- | Integers. `/` and `%` round down; `//` and `%%` round towards zero.
module type integral = {
  include numeric
  val (//) : t -> t -> t
  val (%%) : t -> t -> t
  val (&) : t -> t -> t
  val (|) : t -> t -> t
  val (^) : t -> t -> t
  val not : t -> t
  val (<<) : t -> t -> t
  val (>>) : t -> t -> t
  -- | Shifts zeros in, whatever the sign.
  val (>>>) : t -> t -> t
  val num_bits : i32
  val get_bit : i32 -> t -> i32
  val set_bit : i32 -> t -> i32 -> t
  -- | How many bits are set.
  val popc : t -> i32
  -- | The high half of the double-width product; `mad_hi` adds `c` to it.
  val mul_hi : (x: t) -> (y: t) -> t
  val mad_hi : (a: t) -> (b: t) -> (c: t) -> t
  -- | How many zeros lead, and how many trail.
  val clz : t -> i32
  val ctz : t -> i32
}

-- | Numbers with fractions. The functions that end in `pi` measure angles in half turns.
module type real = {
  include numeric
  val recip : t -> t
  val from_fraction : i64 -> i64 -> t
  val to_f64 : t -> f64
  val sqrt : t -> t
  val rsqrt : t -> t
  val cbrt : t -> t
  val exp : t -> t
  val sin : t -> t
  val cos : t -> t
  val tan : t -> t
  val sinpi : t -> t
  val cospi : t -> t
  val tanpi : t -> t
  val asin : t -> t
  val acos : t -> t
  val atan : t -> t
  val asinpi : t -> t
  val acospi : t -> t
  val atanpi : t -> t
  val sinh : t -> t
  val cosh : t -> t
  val tanh : t -> t
  val asinh : t -> t
  val acosh : t -> t
  val atanh : t -> t
  val atan2 : t -> t -> t
  val atan2pi : t -> t -> t
  val hypot : t -> t -> t
  val gamma : t -> t
  val lgamma : t -> t
  val erf : t -> t
  val erfc : t -> t
  -- | From the first argument to the second as the third goes from 0 to 1.
  val lerp : t -> t -> t -> t
  val log : t -> t
  val log2 : t -> t
  val log10 : t -> t
  val log1p : t -> t
  val ceil : t -> t
  val floor : t -> t
  val trunc : t -> t
  -- | Ties go to the even neighbour.
  val round : t -> t
  -- | `a * b + c`, which `fma` rounds only once.
  val mad : (a: t) -> (b: t) -> (c: t) -> t
  val fma : (a: t) -> (b: t) -> (c: t) -> t
  val isinf : t -> bool
  val isnan : t -> bool
  val inf : t
  val nan : t
  val pi : t
  val e : t
}

-- | IEEE 754 numbers. `int_t` is the unsigned type of the same width.
module type float = {
  include real
  type int_t
  val from_bits : int_t -> t
  val to_bits : t -> int_t
  val num_bits : i32
  val get_bit : i32 -> t -> i32
  val set_bit : i32 -> t -> i32 -> t
  -- | The gap between 1 and the next number above it.
  val epsilon : t
  val nextafter : (x: t) -> (y: t) -> t
  val ldexp : t -> i32 -> t
  val copysign : (x: t) -> (y: t) -> t
}

local module conversions (T: {type t}) = {
  type t = T.t
  def i8 (x: i8) : t = intrinsics.convert x
  def i16 (x: i16) : t = intrinsics.convert x
  def i32 (x: i32) : t = intrinsics.convert x
  def i64 (x: i64) : t = intrinsics.convert x
  def u8 (x: u8) : t = intrinsics.convert x
  def u16 (x: u16) : t = intrinsics.convert x
  def u32 (x: u32) : t = intrinsics.convert x
  def u64 (x: u64) : t = intrinsics.convert x
  def f16 (x: f16) : t = intrinsics.convert x
  def f32 (x: f32) : t = intrinsics.convert x
  def f64 (x: f64) : t = intrinsics.convert x
  def bool (x: bool) : t = intrinsics.convert x
}

local module numbers (T: {type t val lowest : t val highest : t}) = {
  open conversions T
  def (+) (x: t) (y: t) : t = intrinsics.add x y
  def (-) (x: t) (y: t) : t = intrinsics.sub x y
  def (*) (x: t) (y: t) : t = intrinsics.mul x y
  def (/) (x: t) (y: t) : t = intrinsics.div x y
  def (%) (x: t) (y: t) : t = intrinsics.mod x y
  def (**) (x: t) (y: t) : t = intrinsics.power x y
  def to_i64 (x: t) : i64 = intrinsics.convert x
  def (==) (x: t) (y: t) : bool = intrinsics.eq x y
  def (!=) (x: t) (y: t) : bool = intrinsics.ne x y
  def (<) (x: t) (y: t) : bool = intrinsics.lt x y
  def (<=) (x: t) (y: t) : bool = intrinsics.le x y
  def (>) (x: t) (y: t) : bool = intrinsics.lt y x
  def (>=) (x: t) (y: t) : bool = intrinsics.le y x
  def neg (x: t) : t = intrinsics.negate x
  def max (x: t) (y: t) : t = intrinsics.max x y
  def min (x: t) (y: t) : t = intrinsics.min x y
  def abs (x: t) : t = intrinsics.abs x
  def sgn (x: t) : t = if x > i32 0 then i32 1 else if x < i32 0 then i32 (-1) else x
  def lowest : t = T.lowest
  def highest : t = T.highest
  def sum [n] (xs: [n]t) : t = intrinsics.reduce_comm (+) (i32 0) xs
  def product [n] (xs: [n]t) : t = intrinsics.reduce_comm (*) (i32 1) xs
  def maximum [n] (xs: [n]t) : t = intrinsics.reduce_comm max lowest xs
  def minimum [n] (xs: [n]t) : t = intrinsics.reduce_comm min highest xs
}

local module integers (T: {type t type unsigned val num_bits : i32 val lowest : t}) = {
  open numbers {type t = T.t def lowest = T.lowest def highest = intrinsics.not T.lowest}
  def (//) (x: t) (y: t) : t = intrinsics.quot x y
  def (%%) (x: t) (y: t) : t = intrinsics.rem x y
  def (&) (x: t) (y: t) : t = intrinsics.and x y
  def (|) (x: t) (y: t) : t = intrinsics.or x y
  def (^) (x: t) (y: t) : t = intrinsics.xor x y
  def (<<) (x: t) (y: t) : t = intrinsics.shl x y
  def (>>) (x: t) (y: t) : t = intrinsics.shr x y
  def not (x: t) : t = intrinsics.not x
  def (>>>) (x: t) (y: t) : t =
    intrinsics.convert (intrinsics.shr (intrinsics.convert x : T.unsigned) (intrinsics.convert y))
  def num_bits : i32 = T.num_bits
  def get_bit (bit: i32) (x: t) : i32 = intrinsics.convert ((x >> i32 bit) & i32 1)
  def set_bit (bit: i32) (x: t) (value: i32) : t = (x & not (i32 1 << i32 bit)) | (i32 value << i32 bit)
  def popc (x: t) : i32 = intrinsics.popcount x
  def mul_hi (x: t) (y: t) : t = intrinsics.mul_hi x y
  def mad_hi (a: t) (b: t) (c: t) : t = mul_hi a b + c
  def clz (x: t) : i32 = intrinsics.clz x
  def ctz (x: t) : i32 = intrinsics.ctz x
}

local module floats (T: {type t val epsilon : t}) (Bits: integral) = {
  def inf : T.t = intrinsics.convert (1f64 / 0)
  def nan : T.t = intrinsics.convert (intrinsics.bitcast 0x7ff8000000000000u64 : f64)
  open numbers {type t = T.t def lowest = intrinsics.negate inf def highest = inf}
  def pi : t = f64 3.141592653589793
  def e : t = f64 2.718281828459045
  def epsilon : t = T.epsilon
  def recip (x: t) : t = i32 1 / x
  def from_fraction (x: i64) (y: i64) : t = i64 x / i64 y
  def to_f64 (x: t) : f64 = intrinsics.convert x
  def sqrt (x: t) : t = intrinsics.sqrt x
  def cbrt (x: t) : t = intrinsics.cbrt x
  def exp (x: t) : t = intrinsics.exp x
  def sin (x: t) : t = intrinsics.sin x
  def cos (x: t) : t = intrinsics.cos x
  def tan (x: t) : t = intrinsics.tan x
  def sinpi (x: t) : t = intrinsics.sinpi x
  def cospi (x: t) : t = intrinsics.cospi x
  def tanpi (x: t) : t = intrinsics.tanpi x
  def asin (x: t) : t = intrinsics.asin x
  def acos (x: t) : t = intrinsics.acos x
  def atan (x: t) : t = intrinsics.atan x
  def sinh (x: t) : t = intrinsics.sinh x
  def cosh (x: t) : t = intrinsics.cosh x
  def tanh (x: t) : t = intrinsics.tanh x
  def asinh (x: t) : t = intrinsics.asinh x
  def acosh (x: t) : t = intrinsics.acosh x
  def atanh (x: t) : t = intrinsics.atanh x
  def lgamma (x: t) : t = intrinsics.lgamma x
  def erf (x: t) : t = intrinsics.erf x
  def erfc (x: t) : t = intrinsics.erfc x
  def log (x: t) : t = intrinsics.log x
  def log2 (x: t) : t = intrinsics.log2 x
  def log10 (x: t) : t = intrinsics.log10 x
  def log1p (x: t) : t = intrinsics.log1p x
  def ceil (x: t) : t = intrinsics.ceil x
  def floor (x: t) : t = intrinsics.floor x
  def trunc (x: t) : t = intrinsics.trunc x
  def round (x: t) : t = intrinsics.round x
  def gamma (x: t) : t = intrinsics.tgamma x
  def atan2 (x: t) (y: t) : t = intrinsics.atan2 x y
  def hypot (x: t) (y: t) : t = intrinsics.hypot x y
  def nextafter (x: t) (y: t) : t = intrinsics.nextafter x y
  def copysign (x: t) (y: t) : t = intrinsics.copysign x y
  def rsqrt (x: t) : t = recip (sqrt x)
  def asinpi (x: t) : t = asin x / pi
  def acospi (x: t) : t = acos x / pi
  def atanpi (x: t) : t = atan x / pi
  def atan2pi (x: t) (y: t) : t = atan2 x y / pi
  def lerp (from: t) (to: t) (share: t) : t = from + (to - from) * share
  def mad (a: t) (b: t) (c: t) : t = a * b + c
  def fma (a: t) (b: t) (c: t) : t = intrinsics.fma a b c
  def ldexp (x: t) (exponent: i32) : t = intrinsics.ldexp x exponent
  def isinf (x: t) : bool = abs x == inf
  def isnan (x: t) : bool = x != x
  type int_t = Bits.t
  def from_bits (x: int_t) : t = intrinsics.bitcast x
  def to_bits (x: t) : int_t = intrinsics.bitcast x
  def num_bits : i32 = Bits.num_bits
  def get_bit (bit: i32) (x: t) : i32 = Bits.get_bit bit (to_bits x)
  def set_bit (bit: i32) (x: t) (value: i32) : t = from_bits (Bits.set_bit bit (to_bits x) value)
}

module bool : from_prim with t = bool = conversions {type t = bool}

module i8 : (integral with t = i8) =
  integers {type t = i8 type unsigned = u8 def num_bits = 8i32 def lowest = 1i8 << 7}

module i16 : (integral with t = i16) =
  integers {type t = i16 type unsigned = u16 def num_bits = 16i32 def lowest = 1i16 << 15}

module i32 : (integral with t = i32) =
  integers {type t = i32 type unsigned = u32 def num_bits = 32i32 def lowest = 1i32 << 31}

module i64 : (integral with t = i64) =
  integers {type t = i64 type unsigned = u64 def num_bits = 64i32 def lowest = 1i64 << 63}

module u8 : (integral with t = u8) =
  integers {type t = u8 type unsigned = u8 def num_bits = 8i32 def lowest = 0u8}

module u16 : (integral with t = u16) =
  integers {type t = u16 type unsigned = u16 def num_bits = 16i32 def lowest = 0u16}

module u32 : (integral with t = u32) =
  integers {type t = u32 type unsigned = u32 def num_bits = 32i32 def lowest = 0u32}

module u64 : (integral with t = u64) =
  integers {type t = u64 type unsigned = u64 def num_bits = 64i32 def lowest = 0u64}

module f64 : (float with t = f64 with int_t = u64) =
  floats {type t = f64 def epsilon = 2.220446049250313e-16f64} u64

module f32 : (float with t = f32 with int_t = u32) =
  floats {type t = f32 def epsilon = 1.1920929e-7f32} u32

-- A running sum in `f16` stops growing at 2048 times its terms.
local def sum_in_f32 [n] (xs: [n]f16) : f16 = intrinsics.convert (f32.sum (intrinsics.map f32.f16 xs))

module f16 : (float with t = f16 with int_t = u16) = {
  open floats {type t = f16 def epsilon = 9.765625e-4f16} u16
  def sum [n] (xs: [n]f16) : f16 = sum_in_f32 xs
}
