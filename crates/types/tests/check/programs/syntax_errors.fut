-- # a missing `in`
def f x =
  let y = x + 1
def g = 2
-- # an open bracket at the end of the file
def f x = (x + 1
-- # a missing `else`
def f x = if x then 1
-- # a stray character
def price = 3 $ 4
-- # a malformed number
def x = 12u7
-- # an open string
def greeting = "hello
-- # an unknown escape
def path = "C:\users"
-- # a loop with nothing to start from
def f n = loop (a, _) for i < n do (a, i)

-- # another language's comment
// The answer.
def main = 42

-- # a comment after a hash
def main = 42 # The answer.

-- # an assignment for a comparison
def main (x: i32) = if x = 1 then 2 else 3
