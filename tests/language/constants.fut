-- Top-level constants.

def size = 2i64 + 2
def squares : [size]i64 = tabulate size (\i -> i * i)
def evens = filter (\x -> x % 2 == 0) squares
def lookup = let table = map (+ 1) squares in \(i: i64) -> table[i]
def nothing 'a : [0]a = []
def broken : i32 = assert (size < 0) 1

def inner (i: i64) = squares[i]
def outer (i: i64) = inner i + inner (i + 1)

-- ==
-- entry: through_calls
-- input { 2i64 } output { 13i64 }
entry through_calls (i: i64) = outer i

-- ==
-- entry: of_unknown_size
-- input {} output { [0i64, 5i64] }
entry of_unknown_size = map2 (+) evens (indices evens)

-- ==
-- entry: of_function_type
-- input { [3i64, 0i64] } output { [10i64, 1i64] }
entry of_function_type (is: []i64) = map lookup is

-- ==
-- entry: polymorphic
-- input { [1] } output { [1] empty([0]bool) }
entry polymorphic (xs: []i32) = (nothing ++ xs, copy nothing : []bool)

-- ==
-- entry: stays_unchanged
-- input { 1i64 } output { [0i64, 7i64, 4i64, 9i64] [0i64, 1i64, 4i64, 9i64] }
entry stays_unchanged (i: i64) = (copy squares with [i] = 7, copy squares)

-- Only the entry points that read a constant evaluate it.
-- ==
-- entry: failing
-- input { 0 }
-- error: size < 0
entry failing (x: i32) = x + broken
