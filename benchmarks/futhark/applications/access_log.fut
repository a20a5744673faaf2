-- Parses a web server's log, whose lines are `path status bytes`, and sums it up.

type status = #success | #redirect | #client_error | #server_error

type request = {path: u32, status: status, bytes: i64}

def hash (x: i64) : u32 =
  let x = u32.i64 x * 0x9e3779b1
  let x = (x ^ (x >> 15)) * 0x85ebca77
  in x ^ (x >> 13)

def digit (number: u32) (place: i64) : u8 = '0' + u8.u32 (number / 10 ** u32.i64 place % 10)

-- Each line is written into 24 bytes, and the unused ones are then squeezed out.
def make_log (lines: i64) : []u8 =
  let line i =
    let page = hash (3 * i) % (1 + hash (3 * i + 1) % 500)
    let r = hash (3 * i + 2)
    let code =
      match r % 16
      case 0 -> 404
      case 1 -> 301
      case 2 -> 304
      case 3 -> 500
      case _ -> 200
    let bytes = (r >> 8) % (10 ** (2 + r % 5))
    in tabulate 24 (\j ->
         if j == 0 then '/'
         else if j < 4 + i64.u32 page % 9 then 'a' + u8.u32 (hash (i64.u32 page * 16 + j) % 26)
         else if j < 12 then 0
         else if j == 12 || j == 16 then ' '
         else if j < 16 then digit code (15 - j)
         else if j == 23 then '\n'
         else if j == 22 || bytes >= 10 ** u32.i64 (22 - j) then digit bytes (22 - j)
         else 0)
  in tabulate lines line |> flatten |> filter (!= 0)

def segmented_scan [n] 't (op: t -> t -> t) (ne: t) (starts: [n]bool) (xs: [n]t) : [n]t =
  let join (a_starts, a) (b_starts, b) = (a_starts || b_starts, if b_starts then b else op a b)
  in map (.1) (scan join (false, ne) (zip starts xs))

-- Each word as a number in base ten: the value of a numeral, and a hash of anything else.
def words [n] (text: [n]u8) : []u32 =
  let blank = map (\c -> c == ' ' || c == '\n') text
  let append (a: u32, a_scale: u32) (b, b_scale) = (a * b_scale + b, a_scale * b_scale)
  let digits = map (\c -> (u32.u8 c - '0', 10)) text
  let running = segmented_scan append (0, 1) (rotate (-1) blank) digits
  let ends = map2 (\here next -> !here && next) blank (rotate 1 blank)
  let offsets = scan (+) 0 (map i64.bool ends)
  let places = map2 (\is_end offset -> if is_end then offset - 1 else -1) ends offsets
  in spread (last offsets) 0 places (map (.0) running)

def classify (code: u32) : status =
  if code < 300 then #success
  else if code < 400 then #redirect
  else if code < 500 then #client_error
  else #server_error

def rank (s: status) : i64 =
  match s
  case #success -> 0
  case #redirect -> 1
  case #client_error -> 2
  case #server_error -> 3

-- The requests of each status; the hits and the bytes of each bucket of paths; and the longest run without a fault.
def main (lines: i64) =
  let fields = words (make_log lines)
  let requests : []request =
    tabulate (length fields / 3) (\i ->
      {path = fields[3 * i], status = classify fields[3 * i + 1], bytes = i64.u32 fields[3 * i + 2]})
  let statuses = hist (+) 0 4 (map (\r -> rank r.status) requests) (map (const 1i64) requests)
  let served = filter (\(r: request) -> r.status == #success) requests
  let (hits, traffic) =
    unzip (hist (\(a, x) (b, y) -> (a + b, x + y)) (0i32, 0) 1021
                (map (\r -> i64.u32 r.path % 1021) served)
                (map (\r -> (1, r.bytes)) served))
  let faults = map (\(r: request) -> r.status == #server_error) requests
  in (statuses, hits, traffic, i32.maximum (segmented_scan (+) 0 faults (map (\f -> i32.bool (!f)) faults)))
