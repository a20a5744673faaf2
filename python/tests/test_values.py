"""How Python's values pass into entry points and out of them."""

import gc
import sys
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import raido
from raido import Variant

TYPES = {
    "bool": np.bool_,
    **{f"i{bits}": np.dtype(f"int{bits}").type for bits in (8, 16, 32, 64)},
    **{f"u{bits}": np.dtype(f"uint{bits}").type for bits in (8, 16, 32, 64)},
    **{f"f{bits}": np.dtype(f"float{bits}").type for bits in (16, 32, 64)},
}

SOURCE = """
module counter : { type t val zero : i64 -> t val bump : *t -> *t val counts : t -> []i32 } = {
  type t = {cells: [3]i32, steps: i64}
  def zero steps = {cells = [0, 0, 0i32], steps = steps : i64}
  def bump ({cells, steps}: *t) : *t = {cells = cells with [0] = cells[0] + 1, steps = steps + 1}
  def counts (c: t) = c.cells
}
type point = {x: f64, y: f64}
type shape = #circle f64 | #box point [2]i32 | #none

entry doubled (m: [][]f64) = map (map (* 2)) m
entry same (xs: []f64) = xs
entry twice (xs: []f64) = let ys = map (+ 1) xs in (ys, ys)
entry count (flags: []bool) = i64.sum (map i64.bool flags)
entry dot [n] (xs: [n]f64) (ys: [n]f64) = f64.sum (map2 (*) xs ys)
entry scaled (xs: []f32) (by: f32) = map (* by) xs
entry swap (p: (i32, (f64, ()))) = (p.1, (), p.0)
entry nothing (_: ()) (x: i32) : () = assert (x > 0) ()
entry constant = [1, 2, 3i32]
entry mirror (p: point) : point = {x = p.y, y = p.x}
entry mirrors (ps: []point) : []point = map mirror ps
entry pairs (ps: [](i32, [2]f64)) = map (\\(a, b) -> (b, a)) ps
entry grow (s: shape) : shape =
  match s case #circle r -> #circle (2 * r) case #box p v -> #box (mirror p) (map (+ 1) v) case #none -> #circle 0
entry either [n] (e: #left ([n]i32) | #right ([n]f64)) = match e case #left _ -> n case #right _ -> -n
entry circles (rs: []f64) : []shape = map (\\r -> if r > 0 then #circle r else #none) rs
entry radii (ss: []shape) = map (\\(s: shape) -> match s case #circle r -> r case _ -> -1) ss
entry zero (steps: i64) = counter.zero steps
entry bump (c: *counter.t) : *counter.t = counter.bump c
entry counts (c: counter.t) = counter.counts c
entry set (xs: *[]f64) (i: i64) = xs with [i] = -1
entry set_from (xs: *[]f64) (ys: []f64) = let xs[0] = -1 in xs with [1] = ys[0]
entry set_tail (xs: *[]f64) = let xs[1] = -1 in (xs[1:], xs)
entry at (xs: []f64) (i: i64) = #[unsafe] xs[i]
entry huge (n: i64) = map f64.i64 (iota n)
""" + "".join(f"entry echo_{name} (x: {name}) (xs: []{name}) = (x, reverse xs)\n" for name in TYPES)


@pytest.fixture(scope="module")
def program():
    return raido.compile(SOURCE)


@pytest.mark.parametrize("name", TYPES)
def test_every_primitive_keeps_its_type(program, name):
    dtype = TYPES[name]
    cells = np.array([0, 1, 1]).astype(dtype)
    if np.issubdtype(dtype, np.number):
        limits = (np.iinfo if np.issubdtype(dtype, np.integer) else np.finfo)(dtype)
        cells = np.array([limits.min, 1, limits.max], dtype)
    for cell in cells:
        for given in (cell, cell.item(), np.array(cell)):
            scalar, array = program[f"echo_{name}"](given, cells)
            assert type(scalar) is dtype and scalar == cell
            assert_array_equal(array, cells[::-1], strict=True)


def unaligned(array):
    copy = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def read_only(array):
    return np.frombuffer(array.tobytes()).reshape(array.shape)


LAYOUTS = {
    "transposed": np.transpose,
    "stepped": lambda m: m[::-1, ::2],
    "stretched": lambda m: np.broadcast_to(m[0], m.shape),
    "swapped": lambda m: m.astype(">f8"),
    "unaligned": unaligned,
    "read-only": read_only,
    "no rows": lambda m: m[:0],
    "no columns": lambda m: m[:, :0],
    "subclass": lambda m: m.view(np.recarray),
    "unmasked": np.ma.array,
    "buffer": memoryview,
    "list": np.ndarray.tolist,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_is_read(program, layout):
    given = LAYOUTS[layout](np.arange(12.0).reshape(3, 4))
    assert_array_equal(program.doubled(given), 2 * np.asarray(given), strict=True)


def test_any_byte_but_zero_is_true(program):
    flags = np.array([0, 2, 255, 1], np.uint8).view(bool)
    assert (program.count(flags), program.count(flags[::-2])) == (3, 2)


def test_bytes_are_an_array(program):
    assert program.echo_u8(0, b"abc")[1].tobytes() == b"cba"


def test_results_share_no_memory(program):
    xs = np.arange(4.0)
    result = program.same(xs)
    assert result.flags.writeable and not np.shares_memory(result, xs)
    assert not np.shares_memory(*program.twice(xs))
    program.constant()[0] = 9
    assert program.constant().tolist() == [1, 2, 3]


def test_a_result_outlives_its_program():
    result = raido.compile("def main (n: i64) = iota n").main(100_000)[::2]
    gc.collect()
    assert result.sum() == sum(range(0, 100_000, 2))


def test_tuples_and_records(program):
    assert program.swap((1, (2.5, ()))) == ((2.5, ()), (), 1)
    assert program.nothing((), 1) == ()
    assert program.mirror({"y": 2, "x": 1.5}) == {"x": 2.0, "y": 1.5}


def test_an_array_of_records_is_an_array_for_each_field(program):
    table = np.array([(1, 2), (3, 4)], [("x", "f8"), ("y", "f8")])
    for given in (table, {"x": table["x"], "y": table["y"]}):
        assert {key: cells.tolist() for key, cells in program.mirrors(given).items()} == {"x": [2, 4], "y": [1, 3]}
    assert program.mirror(table[1]) == {"x": 4, "y": 3}
    rows, numbers = program.pairs(([7], [[1.0, 2.0]]))
    assert (rows.tolist(), numbers.tolist()) == ([[1, 2]], [7])


def test_sums(program):
    assert program.grow(Variant("circle", 2)) == Variant("circle", 4.0)
    assert program.grow(Variant("none")) == Variant("circle", 0.0)
    box = program.grow(Variant("box", {"x": 1, "y": 2}, [5, 6]))
    assert (box.name, box.payload[0], box.payload[1].tolist()) == ("box", {"x": 2, "y": 1}, [6, 7])
    assert (program.either(Variant("left", [1, 2])), program.either(Variant("right", [1]))) == (2, -1)
    assert program.radii(program.circles([2.0, -3.0])).tolist() == [2, -1]


def test_opaque_values(program):
    first = program.zero(0)
    second = program.bump(program.bump(first))
    assert isinstance(first, raido.Opaque) and repr(first) == "<opaque counter.t>"
    assert (program.counts(first)[0], program.counts(second)[0]) == (0, 2)
    assert program.counts(program.bump(raido.donate(second)))[0] == 3


def test_arguments_by_name(program):
    assert program.scaled(by=2, xs=[1.5]).tolist() == [3]


@pytest.mark.parametrize("size", [3, 100_000])
def test_a_consumed_argument_is_copied_unless_donated(program, size):
    xs = np.zeros(size)
    for _ in range(3):
        assert program.set(xs, 1)[1] == -1 and not xs.any()
    for _ in range(3):
        result = program.set(raido.donate(xs), 1)
        assert np.shares_memory(result, xs) and result[1] == -1
    del xs
    gc.collect()
    assert result.sum() == -1


def test_a_donation_that_cannot_be_taken_is_copied(program):
    xs = np.arange(1.0, 5.0)
    assert program.set_from(raido.donate(xs), xs).tolist() == [-1, 1, 3, 4]
    assert program.set(raido.donate(read_only(xs)), 0)[0] == -1
    assert program.set(raido.donate(xs[::2]), 0).tolist() == [-1, 3]
    assert program.same(raido.donate(xs)).base is not xs
    assert xs.tolist() == [1, 2, 3, 4]


def test_results_in_one_donated_array_do_not_overlap(program):
    tail, whole = program.set_tail(raido.donate(np.zeros(3)))
    assert (tail.tolist(), whole.tolist()) == ([-1, 0], [0, -1, 0]) and not np.shares_memory(tail, whole)


XS = np.zeros(2)
REFUSALS = [
    ("same", [XS.astype("f4")], TypeError, r"same\(\) argument `xs` takes \[\]f64 \(a 1-dim.* of float64\), .*float32"),
    ("same", [np.zeros((2, 3))], TypeError, r"`xs` takes \[\]f64.* with shape \(2, 3\)"),
    ("same", [None], TypeError, "`xs` takes .* NoneType"),
    ("same", [np.array(["a"])], TypeError, "`xs` takes .* array of <U1"),
    ("same", [["a"]], TypeError, "`xs` takes"),
    ("same", [[1, [2]]], ValueError, "`xs` takes .* inhomogeneous"),
    ("same", [np.ma.array(XS, mask=[0, 1])], ValueError, "`xs` has masked cells"),
    ("dot", [XS, np.zeros(3)], ValueError, r"dot\(\) .* `ys`.* shape \[3\] .*\[2\]f64"),
    ("scaled", [[1.0], "2"], TypeError, r"`by` takes f32 \(a float or an int\), .* str"),
    ("scaled", [[1.0], True], TypeError, "`by` takes f32"),
    ("scaled", [[1.0], 1j], TypeError, "`by` takes f32"),
    ("scaled", [[1.0], XS], TypeError, "`by` takes f32"),
    ("scaled", [[1.0], 10**400], OverflowError, "`by` takes f32"),
    ("scaled", [[1.0], np.ma.masked], ValueError, "`by` has masked cells"),
    ("echo_i8", [1.0, []], TypeError, r"`x` takes i8 \(an int\)"),
    ("echo_i8", [128, []], OverflowError, "`x` takes i8, from -128 to 127, but is given 128"),
    ("echo_i8", [0, [128]], OverflowError, "`xs` takes"),
    ("echo_i8", [0, [0.5]], TypeError, r"`xs` takes .* the list \[0.5\]"),
    ("echo_u64", [np.int8(-1), []], OverflowError, "`x` takes u64"),
    ("echo_bool", [1, []], TypeError, "`x` takes bool"),
    ("swap", [(1, (2.0,))], TypeError, r"`p\[1\]` takes .*a tuple of 2 items.* length 1"),
    ("mirror", [{"x": 1, "z": 2}], TypeError, "`p` takes point .* keys 'x', 'y'.* keys 'x', 'z'"),
    ("mirror", [{"x": 1, "y": None}], TypeError, r"`p\['y'\]` takes f64"),
    ("mirrors", [{"x": XS, "y": [1.0]}], ValueError, r"`ps` .* shapes \[2\] and \[1\]"),
    ("grow", [Variant("square")], TypeError, r"`s` takes shape .*Variant\('circle', f64\).* 'square'"),
    ("grow", [Variant("circle")], TypeError, "`s` takes shape"),
    ("grow", [Variant("circle", "wide")], TypeError, r"`s.payload\[0\]` takes f64"),
    ("counts", [{"cells": [0, 0, 0], "steps": 0}], TypeError, "`c` takes counter.t .*opaque"),
    ("dot", [XS], TypeError, r"dot\(xs, ys\) is missing its argument `ys`"),
    ("same", [XS, XS], TypeError, "takes 1 argument, but is given 2"),
    ("at", [XS, 2], raido.ProgramError, r"(?s)out of bounds.*<text>.fut:\d+"),
    ("huge", [1 << 58], MemoryError, "Out of memory"),
]


@pytest.mark.parametrize(("entry", "arguments", "error", "message"), REFUSALS)
def test_refusals_name_the_cause(program, entry, arguments, error, message):
    with pytest.raises(error, match=message):
        program[entry](*arguments)
    assert program.dot([2.0], [3.0]) == 6


def test_wrong_keywords_and_opaque_values(program):
    with pytest.raises(TypeError, match="has no parameter `zs`"):
        program.same(zs=XS)
    with pytest.raises(TypeError, match="is given `xs` twice"):
        program.same(XS, xs=XS)
    with pytest.raises(TypeError, match=r"opaque \[\]shape of another type or program"):
        program.counts(program.circles(XS))


def test_calls_keep_no_reference(program):
    xs, dtype = np.zeros(3), np.dtype("f8")

    def calls():
        program.twice(xs)
        program.set(raido.donate(xs), 0)
        program.grow(Variant("circle", xs[0]))
        program.mirrors({"x": xs, "y": xs[::-1]})
        with pytest.raises(raido.ProgramError):
            program.at(xs, 5)

    def counts():
        gc.collect()
        return sys.getrefcount(xs), sys.getrefcount(dtype), sys.getallocatedblocks()

    calls()
    before = counts()
    for _ in range(1000):
        calls()
    after = counts()
    assert after[:2] == before[:2] and after[2] < before[2] + 200


def test_a_program_is_freed_without_the_collector():
    program = raido.compile("def main (x: i32) = x")
    entry = weakref.ref(program.main)
    del program
    assert entry() is None
