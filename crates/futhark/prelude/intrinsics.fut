-- | What the compiler itself provides: the specs of the module `intrinsics`.

-- Scalar operations, under the names that they have in the IR. Each is polymorphic so that one
-- parametric module serves every numeric type; lowering refuses a type that the operation lacks.
val convert 'a 'b : a -> b
val bitcast 'a 'b : a -> b
val add 't : t -> t -> t
val sub 't : t -> t -> t
val mul 't : t -> t -> t
val div 't : t -> t -> t
val mod 't : t -> t -> t
val quot 't : t -> t -> t
val rem 't : t -> t -> t
val power 't : t -> t -> t
val negate 't : t -> t
val abs 't : t -> t
val min 't : t -> t -> t
val max 't : t -> t -> t
val and 't : t -> t -> t
val or 't : t -> t -> t
val xor 't : t -> t -> t
val not 't : t -> t
val shl 't : t -> t -> t
val shr 't : t -> t -> t
val mul_hi 't : t -> t -> t
val popcount 't : t -> i32
val clz 't : t -> i32
val ctz 't : t -> i32
val eq 't : t -> t -> bool
val ne 't : t -> t -> bool
val lt 't : t -> t -> bool
val le 't : t -> t -> bool
val select 't : bool -> t -> t -> t
val sqrt 't : t -> t
val floor 't : t -> t
val ceil 't : t -> t
val trunc 't : t -> t
val round 't : t -> t
val fma 't : t -> t -> t -> t
val copysign 't : t -> t -> t
val exp 't : t -> t
val log 't : t -> t
val log2 't : t -> t
val log10 't : t -> t
val log1p 't : t -> t
val cbrt 't : t -> t
val hypot 't : t -> t -> t
val sin 't : t -> t
val cos 't : t -> t
val tan 't : t -> t
val sinpi 't : t -> t
val cospi 't : t -> t
val tanpi 't : t -> t
val asin 't : t -> t
val acos 't : t -> t
val atan 't : t -> t
val atan2 't : t -> t -> t
val sinh 't : t -> t
val cosh 't : t -> t
val tanh 't : t -> t
val asinh 't : t -> t
val acosh 't : t -> t
val atanh 't : t -> t
val erf 't : t -> t
val erfc 't : t -> t
val tgamma 't : t -> t
val lgamma 't : t -> t
val nextafter 't : t -> t -> t
val ldexp 't : t -> i32 -> t

-- Values and their shapes.
val opaque 't : t -> t
val copy 't : t -> *t
val manifest 't : t -> *t
val blank 't : (n: i64) -> *[n]t
val zip [n] 'a 'b : [n]a -> [n]b -> *[n](a, b)
val zip3 [n] 'a 'b 'c : [n]a -> [n]b -> [n]c -> *[n](a, b, c)
val zip4 [n] 'a 'b 'c 'd : [n]a -> [n]b -> [n]c -> [n]d -> *[n](a, b, c, d)
val zip5 [n] 'a 'b 'c 'd 'e : [n]a -> [n]b -> [n]c -> [n]d -> [n]e -> *[n](a, b, c, d, e)
val unzip [n] 'a 'b : [n](a, b) -> ([n]a, [n]b)
val unzip3 [n] 'a 'b 'c : [n](a, b, c) -> ([n]a, [n]b, [n]c)
val unzip4 [n] 'a 'b 'c 'd : [n](a, b, c, d) -> ([n]a, [n]b, [n]c, [n]d)
val unzip5 [n] 'a 'b 'c 'd 'e : [n](a, b, c, d, e) -> ([n]a, [n]b, [n]c, [n]d, [n]e)
val flatten [n] [m] 't : [n][m]t -> [n * m]t
val unflatten [n] [m] 't : [n * m]t -> [n][m]t
val transpose [n] [m] 't : [n][m]t -> [m][n]t

-- Windows of a flat array: an offset, then an extent and a stride for each axis.
val flat_index_2d [n] 't : [n]t -> i64 -> (a: i64) -> i64 -> (b: i64) -> i64 -> [a][b]t
val flat_index_3d [n] 't : [n]t -> i64 -> (a: i64) -> i64 -> (b: i64) -> i64 -> (c: i64) -> i64 -> [a][b][c]t
val flat_index_4d [n] 't :
  [n]t -> i64 -> (a: i64) -> i64 -> (b: i64) -> i64 -> (c: i64) -> i64 -> (d: i64) -> i64 -> [a][b][c][d]t
val flat_update_2d [n] [a] [b] 't : *[n]t -> i64 -> i64 -> i64 -> [a][b]t -> *[n]t
val flat_update_3d [n] [a] [b] [c] 't : *[n]t -> i64 -> i64 -> i64 -> i64 -> [a][b][c]t -> *[n]t
val flat_update_4d [n] [a] [b] [c] [d] 't : *[n]t -> i64 -> i64 -> i64 -> i64 -> i64 -> [a][b][c][d]t -> *[n]t

-- Parallel loops.
val tabulate 't : (n: i64) -> (i64 -> t) -> *[n]t
val map [n] 'a 'b : (a -> b) -> [n]a -> *[n]b
val reduce [n] 't : (t -> t -> t) -> t -> [n]t -> t
val reduce_comm [n] 't : (t -> t -> t) -> t -> [n]t -> t
val scan [n] 't : (t -> t -> t) -> t -> [n]t -> *[n]t
val scatter [k] [n] 't : *[k]t -> [n]i64 -> [n]t -> *[k]t
val scatter_2d [k] [l] [n] 't : *[k][l]t -> [n](i64, i64) -> [n]t -> *[k][l]t
val scatter_3d [k] [l] [m] [n] 't : *[k][l][m]t -> [n](i64, i64, i64) -> [n]t -> *[k][l][m]t
val hist [k] [n] 't : *[k]t -> (t -> t -> t) -> t -> [n]i64 -> [n]t -> *[k]t
val hist_2d [k] [l] [n] 't : *[k][l]t -> (t -> t -> t) -> t -> [n](i64, i64) -> [n]t -> *[k][l]t
val hist_3d [k] [l] [m] [n] 't : *[k][l][m]t -> (t -> t -> t) -> t -> [n](i64, i64, i64) -> [n]t -> *[k][l][m]t

-- `scan_scatter dest op ne step place xs` writes `xs[i]` at `place i total`, where `total` combines
-- `step 0` to `step i`.
val scan_scatter [k] [n] 's 't : *[k]t -> (s -> s -> s) -> s -> (i64 -> s) -> (i64 -> s -> i64) -> [n]t -> *[k]t

-- Whether the code being compiled lies within a recursive function. Known at compile time.
val within_recursion : () -> bool

-- Accumulators: write-only views of an array, valid during one parallel loop.
type~ acc 't
val acc_write [k] 't : *acc ([k]t) -> i64 -> t -> *acc ([k]t)
val scatter_stream [k] [n] 'a 'b : *[k]a -> (*acc ([k]a) -> b -> acc ([k]a)) -> [n]b -> *[k]a
val hist_stream [k] [n] 'a 'b : *[k]a -> (a -> a -> a) -> a -> (*acc ([k]a) -> b -> acc ([k]a)) -> [n]b -> *[k]a

-- Differentiation.
val jvp2 'a 'b : (a -> b) -> a -> a -> (b, b)
val vjp2 'a 'b : (a -> b) -> a -> b -> (b, a)
val with_vjp_tape 'a 'b 'c : (a -> (c, b)) -> ((c, b) -> a) -> a -> b
