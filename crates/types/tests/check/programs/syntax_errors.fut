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

-- # a semicolon
def main = let x = 1; in x

-- # an assignment to an element
def main (xs: *[]i32) = xs[0] = 1

-- # an arrow before a result's type
def main (x: i32) -> i32 = x

-- # another language's loop
def main (n: i32) = for i < n do i

-- # another language's function
fn main (x: i32) = x
