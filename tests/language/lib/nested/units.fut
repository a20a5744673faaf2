-- Imported by imports.fut, both directly and through geometry.fut.

open ({
  type length = i32
  def metres (x: i32) = 10 * x
  def count (x: length) = x
} : {type length val metres : i32 -> length val count : length -> i32})
