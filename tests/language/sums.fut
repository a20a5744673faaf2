-- Sum types and pattern matching.

type shape = #circle f32 | #box f32 f32 | #point
type option 'a = #none | #some a

def shape (kind: i32) : shape =
  match kind
  case 0 -> #circle 2
  case 1 -> #box 3 4
  case _ -> #point

def area (s: shape) : f32 =
  match s
  case #circle r -> 3 * r * r
  case #box w h -> w * h + 1
  case #point -> 0

-- ==
-- entry: in_arrays
-- input { [2, 0, 1] } output { [0f32, 12f32, 13f32] }
entry in_arrays (kinds: []i32) = map area (map shape kinds)

-- ==
-- entry: first_case_wins
-- input { 0 true } output { 1 }
-- input { 0 false } output { 2 }
-- input { 1 true } output { 3 }
-- input { -1 false } output { 4 }
-- input { 1 false } output { 5 }
entry first_case_wins (x: i32) (b: bool) : i32 =
  match (x, b)
  case (0, true) -> 1
  case (0, _) -> 2
  case (_, true) -> 3
  case (-1, _) -> 4
  case _ -> 5

-- ==
-- entry: nested
-- input { 0 } output { -2 }
-- input { 1 } output { -1 }
-- input { 2 } output { 0 }
-- input { 3 } output { 3 }
entry nested (x: i32) =
  let v: option (option i32) = if x == 0 then #none else if x == 1 then #some #none else #some (#some x)
  in match v
     case #some (#some 2) -> 0
     case #some (#some y) -> y
     case #some #none -> -1
     case #none -> -2

-- ==
-- entry: array_payload
-- input { [1, 2, 3] } output { 5 }
-- input { empty([0]i32) } output { -1 }
entry array_payload [n] (xs: [n]i32) =
  let rest: option ([n - 1]i32) = if n == 0 then #none else #some (tail xs)
  in match rest
     case #some ys -> i32.sum ys
     case #none -> -1

-- ==
-- entry: as_operator
-- input { [0, 4, 0, 7, 0] } output { [-1, 4, 4, 7, 7] }
entry as_operator (xs: []i32) =
  let latest (a: option i32) (b: option i32) = match b case #none -> a case _ -> b
  in map (\x -> if x == 0 then #none else #some x) xs
     |> scan latest #none
     |> map (\(o: option i32) -> match o case #some x -> x case #none -> -1)

-- ==
-- entry: in_loops
-- input { 5 } output { 0f32 }
-- input { 3 } output { 12f32 }
entry in_loops (n: i32) =
  area (loop s = shape 0 for _i < n do
          match s
          case #circle r -> #box r r
          case #box _ _ -> #point
          case #point -> shape 0)
