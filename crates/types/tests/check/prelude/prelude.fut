open intrinsics

def length [n] 't (_: [n]t) = n
def rep [n] 't (x: t) : *[n]t = replicate n x
def (|>) '^a '^b (x: a) (f: a -> b) : b = f x
def (>->) '^a '^b '^c (f: a -> b) (g: b -> c) (x: a) : c = g (f x)
