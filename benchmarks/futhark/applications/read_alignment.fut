-- Aligns short reads to a reference by Smith-Waterman with affine gaps, and piles up their coverage.

type scoring = {same: i32, different: i32, gap_open: i32, gap_extend: i32}

type hit = {score: i32, end: i64}

def scheme : scoring = {same = 2, different = -3, gap_open = 5, gap_extend = 2}

def never : i32 = -1000000

def hash (x: i64) : u32 =
  let x = u32.i64 x
  let x = (x ^ (x >> 16)) * 0x45d9f3b
  let x = (x ^ (x >> 16)) * 0x45d9f3b
  in x ^ (x >> 16)

def base (seed: i64) : u8 = u8.u32 (hash seed & 3)

-- A piece of the reference with substitutions and perhaps a deletion. One read in eight is noise.
def sample [m] (reference: [m]u8) (len: i64) (r: i64) : [len]u8 =
  let start = i64.u32 (hash (r + 1000003)) % (m - len - 3)
  let skipped = if r % 3 == 0 then 3 else 0
  in tabulate len (\i ->
       let seed = 7919 * r + i + 50000
       in if r % 8 == 7 || hash seed % 25 == 0 then base (seed + 1)
          else reference[start + i + (if i > len / 2 then skipped else 0)])

def better (a: hit) (b: hit) : hit =
  if a.score > b.score || (a.score == b.score && a.end < b.end) then a else b

def no_hit : hit = {score = 0, end = i64.highest}

-- A row at a time. The gaps along a row are a running maximum.
def align [m] [len] (s: scoring) (reference: [m]u8) (read: [len]u8) : hit =
  let (_, _, best) =
    loop (h, f, best) = (replicate m 0, replicate m never, no_hit)
    for c in read do
      let f = map2 (\h f -> i32.max (h - s.gap_open) (f - s.gap_extend)) h f
      let diagonal = tabulate m (\j ->
        (if j == 0 then 0 else h[j - 1]) + (if reference[j] == c then s.same else s.different))
      let ungapped = map2 (\d f -> i32.max 0 (i32.max d f)) diagonal f
      let opened = scan i32.max never (map2 (\j x -> x + i32.i64 j * s.gap_extend) (iota m) ungapped)
      let h = tabulate m (\j ->
        if j == 0 then ungapped[j]
        else i32.max ungapped[j] (opened[j - 1] - s.gap_open - i32.i64 (j - 1) * s.gap_extend))
      let row_best = reduce_comm better no_hit (map2 (\score end -> {score, end}) h (iota m))
      in (h, f, better best row_best)
  in best

-- Each read's score, and how many of the mapped reads cover each base.
def main (m: i64) (reads: i64) (len: i64) =
  let reference = tabulate m base
  let hits = tabulate reads (sample reference len >-> align scheme reference)
  let mapped = filter (\h -> i64.i32 h.score >= len) hits
  let starts = hist (+) 0 m (map (\h -> i64.max 0 (h.end + 1 - len)) mapped) (map (const 1i32) mapped)
  let changes = reduce_by_index starts (+) 0 (map (\h -> h.end + 1) mapped) (map (const (-1)) mapped)
  in (map (.score) hits, scan (+) 0 changes)
