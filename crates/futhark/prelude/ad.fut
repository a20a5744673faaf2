-- | Automatic differentiation. `J` is the Jacobian of `f` at `x`.

-- | `f x` and `J x'`, by forward mode.
def jvp2 'a 'b (f: a -> b) (x: a) (x': a) : (b, b) =
  intrinsics.jvp2 f x x'

-- | `f x` and `y' J`, by reverse mode.
def vjp2 'a 'b (f: a -> b) (x: a) (y': b) : (b, a) =
  intrinsics.vjp2 f x y'

-- | `J x'`, by forward mode.
def jvp 'a 'b (f: a -> b) (x: a) (x': a) : b =
  (jvp2 f x x').1

-- | `y' J`, by reverse mode.
def vjp 'a 'b (f: a -> b) (x: a) (y': b) : a =
  (vjp2 f x y').1

-- | `jvp` for each of several tangents.
def jmp 'a 'b [n] (f: a -> b) (x: a) (x': [n]a) : [n]b =
  intrinsics.map (jvp f x) x'

-- | `vjp` for each of several adjoints.
def mjp 'a 'b [n] (f: a -> b) (x: a) (y': [n]b) : [n]a =
  intrinsics.map (vjp f x) y'

-- | `f x` and `jmp f x x'`.
def jmp2 'a 'b [n] (f: a -> b) (x: a) (x': [n]a) : (b, [n]b) =
  (f x, jmp f x x')

-- | `f x` and `mjp f x y'`.
def mjp2 'a 'b [n] (f: a -> b) (x: a) (y': [n]b) : (b, [n]a) =
  (f x, mjp f x y')

-- | The second part of `f x`. Reverse mode gets the adjoint of `x` from `f'`, which is given the
-- first part (the tape) and the adjoint of the second.
def with_vjp_tape 'a 'b 'c (f: a -> (c, b)) (f': (c, b) -> a) (x: a) : b =
  intrinsics.with_vjp_tape f f' x

-- | `f x`. Reverse mode gets the adjoint of `x` from `f'`, which is given the result and its adjoint.
def with_vjp 'a 'b (f: a -> b) (f': (res: b) -> (b_adj: b) -> a) (x: a) : b =
  with_vjp_tape (\x -> let y = f x in (y, y)) (\(y, y') -> f' y y') x
