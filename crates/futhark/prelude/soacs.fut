-- | The parallel combinators. An operator `op` must be associative, with `ne` as its neutral element.

-- | Applies `f` to each element.
def map 'a [n] 'x (f: a -> x) (as: [n]a) : *[n]x =
  intrinsics.map f as

def map1 'a [n] 'x (f: a -> x) (as: [n]a) : *[n]x =
  intrinsics.map f as

def map2 'a 'b [n] 'x (f: a -> b -> x) (as: [n]a) (bs: [n]b) : *[n]x =
  map (\(a, b) -> f a b) (intrinsics.zip as bs)

def map3 'a 'b 'c [n] 'x (f: a -> b -> c -> x) (as: [n]a) (bs: [n]b) (cs: [n]c) : *[n]x =
  map (\(a, b, c) -> f a b c) (intrinsics.zip3 as bs cs)

def map4 'a 'b 'c 'd [n] 'x (f: a -> b -> c -> d -> x) (as: [n]a) (bs: [n]b) (cs: [n]c) (ds: [n]d) : *[n]x =
  map (\(a, b, c, d) -> f a b c d) (intrinsics.zip4 as bs cs ds)

def map5 'a 'b 'c 'd 'e [n] 'x
         (f: a -> b -> c -> d -> e -> x)
         (as: [n]a) (bs: [n]b) (cs: [n]c) (ds: [n]d) (es: [n]e) : *[n]x =
  map (\(a, b, c, d, e) -> f a b c d e) (intrinsics.zip5 as bs cs ds es)

-- | Combines the elements, keeping their order.
def reduce [n] 'a (op: a -> a -> a) (ne: a) (as: [n]a) : a =
  intrinsics.reduce op ne as

-- | Combines the elements in any order: `op` must commute.
def reduce_comm [n] 'a (op: a -> a -> a) (ne: a) (as: [n]a) : a =
  intrinsics.reduce_comm op ne as

-- | Element `i` combines elements `0` to `i`.
def scan [n] 'a (op: a -> a -> a) (ne: a) (as: [n]a) : *[n]a =
  intrinsics.scan op ne as

-- | Element `i` combines the elements before `i`.
def exscan [n] 'a (op: a -> a -> a) (ne: a) (as: [n]a) : *[n]a =
  scan op ne (#[unsafe] intrinsics.tabulate n (\i -> if i == 0 then ne else as[i - 1]))

-- | Whether `f` holds for every element.
def all [n] 'a (f: a -> bool) (as: [n]a) : bool =
  reduce_comm (\x y -> x && y) true (map f as)

-- | Whether `f` holds for some element.
def any [n] 'a (f: a -> bool) (as: [n]a) : bool =
  reduce_comm (\x y -> x || y) false (map f as)

-- | Writes `vs[i]` at `is[i]`, skipping indices that are out of bounds. Of several values for one
-- place, any may stay.
def scatter 't [k] [n] (dest: *[k]t) (is: [n]i64) (vs: [n]t) : *[k]t =
  intrinsics.scatter dest is vs

def scatter_2d 't [k] [n] [l] (dest: *[k][n]t) (is: [l](i64, i64)) (vs: [l]t) : *[k][n]t =
  intrinsics.scatter_2d dest is vs

def scatter_3d 't [k] [n] [o] [l] (dest: *[k][n][o]t) (is: [l](i64, i64, i64)) (vs: [l]t) : *[k][n][o]t =
  intrinsics.scatter_3d dest is vs

-- | `scatter` into `k` copies of `x`.
def spread 't [n] (k: i64) (x: t) (is: [n]i64) (vs: [n]t) : *[k]t =
  scatter (intrinsics.tabulate k (\_ -> x)) is vs

-- | Combines `as[i]` into place `is[i]`, skipping indices that are out of bounds. `f` must commute.
def reduce_by_index 'a [k] [n] (dest: *[k]a) (f: a -> a -> a) (ne: a) (is: [n]i64) (as: [n]a) : *[k]a =
  intrinsics.hist dest f ne is as

def reduce_by_index_2d 'a [k] [n] [m]
                       (dest: *[k][m]a) (f: a -> a -> a) (ne: a) (is: [n](i64, i64)) (as: [n]a) : *[k][m]a =
  intrinsics.hist_2d dest f ne is as

def reduce_by_index_3d 'a [k] [n] [m] [l]
                       (dest: *[k][m][l]a) (f: a -> a -> a) (ne: a) (is: [n](i64, i64, i64)) (as: [n]a)
                       : *[k][m][l]a =
  intrinsics.hist_3d dest f ne is as

-- | `reduce_by_index` into `k` copies of `ne`.
def hist 'a [n] (op: a -> a -> a) (ne: a) (k: i64) (is: [n]i64) (as: [n]a) : *[k]a =
  reduce_by_index (intrinsics.tabulate k (\_ -> ne)) op ne is as

local def one_if (flag: bool) : i64 = intrinsics.convert flag

local def count [n] (flags: [n]bool) : i64 = reduce_comm (+) 0 (map one_if flags)

-- | The elements for which `p` holds, in order.
def filter [n] 'a (p: a -> bool) (as: [n]a) : *[]a =
  let keep = map p as
  let k = count keep
  let place (i: i64) (kept: i64) = intrinsics.select keep[i] (kept - 1) (-1)
  in #[unsafe] intrinsics.scan_scatter (intrinsics.blank k) (+) 0 (\i -> one_if keep[i]) place as

-- | The elements for which `p` holds, and the others, both in order.
def partition [n] 'a (p: a -> bool) (as: [n]a) : ?[k].([k]a, [n - k]a) =
  let first = map p as
  let k = count first
  let place (i: i64) (firsts: i64) = intrinsics.select first[i] (firsts - 1) (k + i - firsts)
  let sorted = #[unsafe] intrinsics.scan_scatter (intrinsics.blank n) (+) 0 (\i -> one_if first[i]) place as
  let [j] (front: [j]a) = #[unsafe] sorted[:k]
  in (front, #[unsafe] (sorted[j:] :> [n - j]a))

-- | The elements for which `p1` holds, those of the rest for which `p2` does, and the others.
def partition2 [n] 'a (p1: a -> bool) (p2: a -> bool) (as: [n]a) : ?[k][l].([k]a, [l]a, [n - k - l]a) =
  let (first, second) = intrinsics.unzip (map (\a -> if p1 a then (true, false) else (false, p2 a)) as)
  let k = count first
  let l = count second
  let add (a: i64, b: i64) (c: i64, d: i64) = (a + c, b + d)
  let step (i: i64) = (one_if first[i], one_if second[i])
  let place (i: i64) (firsts: i64, seconds: i64) =
    let later = intrinsics.select second[i] (k + seconds - 1) (k + l + i - firsts - seconds)
    in intrinsics.select first[i] (firsts - 1) later
  let sorted = #[unsafe] intrinsics.scan_scatter (intrinsics.blank n) add (0, 0) step place as
  let [i] (front: [i]a) = #[unsafe] sorted[:k]
  let [j] (middle: [j]a) = #[unsafe] sorted[k:][:l]
  in (front, middle, #[unsafe] (sorted[i + j:] :> [n - i - j]a))

-- Runs `f` twice for each element, in parallel: once to measure its array and once to write it.
local def expand_in_parallel [n] 'a 'b 'c (f: a -> ?[k].([k]b, c)) (as: [n]a) : ([n]i64, []b, [n]c) =
  let measure [k] (_: [k]b, c: c) = (k, c)
  let (sizes, cs) = intrinsics.unzip (map (\a -> measure (f a)) as)
  let m = reduce_comm (+) 0 sizes
  let write (out: *intrinsics.acc ([m]b)) (a: a, offset: i64) : intrinsics.acc ([m]b) =
    let [k] (bs: [k]b, _) = f a
    in loop out for j < k do intrinsics.acc_write out (offset + j) (#[unsafe] bs[j])
  in (sizes, intrinsics.scatter_stream (intrinsics.blank m) write (intrinsics.zip as (exscan (+) 0 sizes)), cs)

-- Runs `f` once for each element, in order, appending to a buffer that doubles when it is full.
local def expand_in_order [n] 'a 'b 'c (f: a -> ?[k].([k]b, c)) (as: [n]a) : ([n]i64, []b, [n]c) =
  let (sizes, buffer, cs, used) =
    loop (sizes: *[n]i64, buffer: *[]b, cs: *[n]c, used: i64) =
           (intrinsics.blank n, intrinsics.blank 0, intrinsics.blank n, 0)
    for i < n do
      let [k] (bs: [k]b, c) = f as[i]
      let [room] (buffer: [room]b) = buffer
      let buffer =
        if used + k <= room then buffer else intrinsics.blank (2 * (used + k)) with [:used] = buffer[:used]
      let buffer[used:used + k] = bs
      in (sizes with [i] = k, buffer, cs with [i] = intrinsics.copy c, used + k)
  in (sizes, buffer[:used], cs)

-- | Joins the arrays that `f` gives. The results are the length of each, a flag on the first element
-- of each, where each starts, the joined elements, and the second results of `f`.
def flatmap [n] 'a 'b 'c (f: a -> ?[k].([k]b, c)) (as: [n]a) : ?[m].([n]i64, [m]bool, [n]i64, [m]b, [n]c) =
  -- Running `f` twice at each level of a recursion would take exponential time.
  let [m] (sizes, bs: [m]b, cs) =
    if intrinsics.within_recursion () then expand_in_order f as else expand_in_parallel f as
  let offsets = exscan (+) 0 sizes
  let starts = map2 (\size offset -> if size > 0 then offset else -1) sizes offsets
  in (sizes, spread m false starts (map (\_ -> true) starts), offsets, bs, cs)

-- | `flatmap` for a function that gives only an array.
def flatmap' [n] 'a 'b (f: a -> ?[k].[k]b) (as: [n]a) : ?[m].([n]i64, [m]bool, [n]i64, [m]b) =
  let (sizes, flags, offsets, bs, _) = flatmap (\a -> (f a, ())) as
  in (sizes, flags, offsets, bs)
