-- # a missing constructor
def f (shape: #dot | #circle f32 | #box f32 f32) =
  match shape
  case #dot -> 0
  case #circle r -> r
-- # a missing combination
def f (a: bool) (b: #some (#some bool | #none) | #none) =
  match (a, b)
  case (true, _) -> 0i32
  case (_, #none) -> 1
  case (false, #some #none) -> 2
  case (false, #some (#some true)) -> 3
-- # numbers are never all listed
def f (x: u8) = match x case 0 -> true case 1 -> false
-- # a refutable binding
def f (x: #some i32 | #none) = let (#some y) = x in y
-- # a refutable parameter
def f {on = true, level: i32} = level
