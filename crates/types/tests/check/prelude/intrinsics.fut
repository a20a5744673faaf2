val copy 't : t -> *t
val iota : (n: i64) -> *[n]i64
val replicate 't : (n: i64) -> t -> *[n]t
val map [n] 'a 'b : (a -> b) -> [n]a -> *[n]b
val zip [n] 'a 'b : [n]a -> [n]b -> *[n](a, b)
val unzip [n] 'a 'b : [n](a, b) -> ([n]a, [n]b)
val filter [n] 't : (t -> bool) -> [n]t -> *[]t
val (++) [n] [m] 't : [n]t -> [m]t -> *[n + m]t
val flatten [n] [m] 't : [n][m]t -> [n * m]t
val unflatten [n] [m] 't : [n * m]t -> [n][m]t
val scatter [k] [n] 't : *[k]t -> [n]i64 -> [n]t -> *[k]t
