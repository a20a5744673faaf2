-- Recursive functions.

def factorial (n: i64) : i64 = if n == 0 then 1 else n * factorial (n - 1)

def tree_reduce [n] 'a (op: a -> a -> a) (xs: [n]a) : a =
  if n == 1 then xs[0] else op (tree_reduce op xs[:n / 2]) (tree_reduce op xs[n / 2:])

def sort [n] (xs: [n]i32) : [n]i32 =
  if n <= 1
  then xs
  else let (less, same, more) = partition2 (< xs[0]) (== xs[0]) xs
       in sized n (sort less ++ same ++ sort more)

def weights = map (* 2) [1i32, 2, 3]

def weighted (i: i64) : i32 = if i < 0 then 0 else weights[i] + weighted (i - 1)

def leaves (depth: i32) (label: i32) : []i32 =
  if depth == 0 then [label] else (flatmap' (\bit -> leaves (depth - 1) (2 * label + bit)) [0, 1]).3

-- ==
-- entry: within_a_map
-- input { [0i64, 5i64, 20i64] } output { [1i64, 120i64, 2432902008176640000i64] }
entry within_a_map (ns: []i64) = map factorial ns

-- ==
-- entry: higher_order
-- input { [1, 2, 3, 4, 5] 100 } output { 415 5 }
entry higher_order (xs: []i32) (toll: i32) = (tree_reduce (\a b -> a + b + toll) xs, tree_reduce i32.max xs)

-- ==
-- entry: changing_sizes
-- input { [3, 1, 4, 1, 5, 9, 2, 6] } output { [1, 1, 2, 3, 4, 5, 6, 9] }
entry changing_sizes (xs: []i32) = sort xs

-- ==
-- entry: reading_a_constant
-- input { 2i64 } output { 12 }
entry reading_a_constant (i: i64) = weighted i

-- ==
-- entry: through_flatmap
-- input { 3 } output { [8, 9, 10, 11, 12, 13, 14, 15] }
entry through_flatmap (depth: i32) = leaves depth 1
