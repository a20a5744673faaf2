-- | Combinators for functions.

-- | Passes the value on the left to the function on the right.
def (|>) '^a '^b (x: a) (f: a -> b) : b = f x

-- | Passes the value on the right to the function on the left.
def (<|) '^a '^b (f: a -> b) (x: a) : b = f x

-- | First `f`, then `g`.
def (>->) '^a '^b '^c (f: a -> b) (g: b -> c) (x: a) : c = g (f x)

-- | `g` after `f`.
def (<-<) '^a '^b '^c (g: b -> c) (f: a -> b) (x: a) : c = g (f x)

-- | `f` with its two parameters exchanged.
def flip '^a '^b '^c (f: a -> b -> c) (b: b) (a: a) : c = f a b

-- | Makes a function of a pair take two arguments.
def curry '^a '^b '^c (f: (a, b) -> c) (a: a) (b: b) : c = f (a, b)

-- | Makes a function of two arguments take a pair.
def uncurry '^a '^b '^c (f: a -> b -> c) (a: a, b: b) : c = f a b

-- | The function that always gives `x`.
def const '^a '^b (x: a) (_: b) : a = x

-- | The function that gives its argument.
def id '^a (x: a) : a = x

-- | Applies `f` to `x`, `n` times over.
def iterate 'a (n: i32) (f: a -> a) (x: a) : a =
  loop x for _i < n do f x

-- | Applies `f` until `p` holds, which may be no times.
def iterate_until 'a (p: a -> bool) (f: a -> a) (x: a) : a =
  loop x while !(p x) do f x

-- | Applies `f` for as long as `p` holds.
def iterate_while 'a (p: a -> bool) (f: a -> a) (x: a) : a =
  loop x while p x do f x
