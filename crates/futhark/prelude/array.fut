-- | Making, measuring and rearranging arrays.

import "soacs"
open import "zip"

-- Gives an array a size that it is known to have.
local def known [m] 't (n: i64) (xs: [m]t) : [n]t = #[unsafe] (xs :> [n]t)

-- | The number of rows.
def length [n] 't (_: [n]t) : i64 = n

-- | Whether there are no rows.
def null [n] 't (_: [n]t) : bool = n == 0

-- | The first row.
def head [n] 't (x: [n]t) : t = x[0]

-- | The last row.
def last [n] 't (x: [n]t) : t = x[n - 1]

-- | The first `i` rows.
def take [n] 't (i: i64) (x: [n]t) : [i]t = x[:i]

-- | All but the first `i` rows.
def drop [n] 't (i: i64) (x: [n]t) : [n - i]t = known (n - i) x[i:]

-- | All but the first row.
def tail [n] 't (x: [n]t) : [n - 1]t = drop 1 x

-- | All but the last row.
def init [n] 't (x: [n]t) : [n - 1]t = take (n - 1) x

-- | The array as one of size `n`. Fails if it has another size.
def sized [m] 't (n: i64) (xs: [m]t) : [n]t = xs :> [n]t

-- | Cuts the array where its type says.
def split [n] [m] 't (xs: [n + m]t) : ([n]t, [m]t) = (xs[:n], known m (#[unsafe] xs[n:]))

-- | The rows from last to first.
def reverse [n] 't (x: [n]t) : [n]t = known n x[::-1]

-- | The array whose row `i` is `f i`.
def tabulate 'a (n: i64) (f: i64 -> a) : *[n]a = intrinsics.tabulate n f

def tabulate_2d 'a (n: i64) (m: i64) (f: i64 -> i64 -> a) : *[n][m]a =
  tabulate n (\i -> tabulate m (f i))

def tabulate_3d 'a (n: i64) (m: i64) (o: i64) (f: i64 -> i64 -> i64 -> a) : *[n][m][o]a =
  tabulate n (\i -> tabulate_2d m o (f i))

-- | The rows of `xs`, then those of `ys`.
def concat [n] [m] 't (xs: [n]t) (ys: [m]t) : *[n + m]t =
  #[unsafe] tabulate (n + m) (\i -> if i < n then xs[i] else ys[i - n])

def (++) [n] [m] 't (xs: [n]t) (ys: [m]t) : *[n + m]t = concat xs ys

-- | The numbers from `0` to below `n`.
def iota (n: i64) : *[n]i64 = tabulate n (\i -> i)

-- | The index of each row.
def indices [n] 't (_: [n]t) : *[n]i64 = #[unsafe] iota n

-- | Row `i` is row `i + r` of `a`, wrapping round at either end.
def rotate [n] 't (r: i64) (a: [n]t) : *[n]t =
  #[unsafe]
  let shift = r % intrinsics.max n 1
  in tabulate n (\i -> let j = i + shift in a[intrinsics.select (j < n) j (j - n)])

-- | `n` copies of `x`.
def replicate 't (n: i64) (x: t) : *[n]t = tabulate n (\_ -> x)

-- | As many copies of `x` as the type asks for.
def rep 't [n] (x: t) : *[n]t = replicate n x

-- | The same value, free of aliases.
def copy 't (a: t) : *t = intrinsics.copy a

-- | The same value, with its arrays stored in row-major order and never fused away.
def manifest 't (a: t) : *t = intrinsics.manifest a

-- | Joins the two outer dimensions.
def flatten [n] [m] 't (xs: [n][m]t) : [n * m]t = intrinsics.flatten xs

def flatten_3d [n] [m] [l] 't (xs: [n][m][l]t) : [n * m * l]t = flatten (flatten xs)

def flatten_4d [n] [m] [l] [k] 't (xs: [n][m][l][k]t) : [n * m * l * k]t = flatten (flatten_3d xs)

-- | Splits the outer dimension as its type says.
def unflatten 't [n] [m] (xs: [n * m]t) : [n][m]t = intrinsics.unflatten xs

def unflatten_3d 't [n] [m] [l] (xs: [n * m * l]t) : [n][m][l]t = unflatten (unflatten xs)

def unflatten_4d 't [n] [m] [l] [k] (xs: [n * m * l * k]t) : [n][m][l][k]t = unflatten (unflatten_3d xs)

-- | Exchanges the two outer dimensions.
def transpose [n] [m] 't (a: [n][m]t) : [m][n]t = intrinsics.transpose a

-- | Whether every element is true.
def and [n] (xs: [n]bool) : bool = reduce_comm (\x y -> x && y) true xs

-- | Whether some element is true.
def or [n] (xs: [n]bool) : bool = reduce_comm (\x y -> x || y) false xs

-- | Feeds the rows to `f` one at a time, from the first.
def foldl [n] 'a 'b (f: a -> b -> a) (acc: a) (bs: [n]b) : a =
  loop acc for b in bs do f acc b

-- | Feeds the rows to `f` one at a time, from the last.
def foldr [n] 'a 'b (f: b -> a -> a) (acc: a) (bs: [n]b) : a =
  loop acc for b in reverse bs do f b acc
