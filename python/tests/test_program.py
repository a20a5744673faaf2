"""Compiling and loading programs, their help, and their pickles."""

import copy
import inspect
import os
import pickle
import pydoc
import shutil

import numpy as np
import pytest
from dask.base import tokenize

import raido

MAIN = """
import "lib/box"

-- | Wraps some numbers.
-- They stay as they are.
entry wrap (xs: []f64) = box.wrap xs
entry total (b: box.t) (from': f64) = from' + box.total b
entry device (xs: *[]i32) (at: i64) = xs with [at] = 0
"""
LIBRARY = """
module box : { type~ t val wrap [n] : [n]f64 -> t val total : t -> f64 } = {
  type~ t = ([]f64, bool)
  def wrap (xs: []f64) : t = (xs, true)
  def total ((xs, _): t) = f64.sum xs
}
"""


def write(folder, library=LIBRARY):
    (folder / "lib").mkdir(parents=True)
    (folder / "lib/box.fut").write_text(library)
    (folder / "main.fut").write_text(MAIN)
    return folder / "main.fut"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """Its files are gone."""
    path = write(tmp_path_factory.mktemp("program"))
    program = raido.load(path)
    shutil.rmtree(path.parent)
    return program


def test_entries_are_attributes_and_items(program):
    assert list(program) == list(program.entries) == ["wrap", "total", "device"]
    assert program.wrap is program["wrap"] and "wrap" in dir(program)
    assert program.device == "cpu" and program["device"]([1, 2], 0).tolist() == [0, 2]
    with pytest.raises(AttributeError, match="no entry point `warp`: the program has wrap, total, device"):
        program.warp()
    with pytest.raises(KeyError, match="no entry point `warp`"):
        program["warp"]


def test_help_gives_types_and_comments(program):
    for subject in (program, program.wrap):
        text = " ".join(pydoc.render_doc(subject).split())
        assert "entry wrap (xs: []f64) : box.t Wraps some numbers. They stay as they are." in text
    assert str(inspect.signature(program["device"])) == "(xs: '*[]i32', at: 'i64') -> '[]i32'"
    assert str(inspect.signature(program.total)) == "(arg0: 'box.t', arg1: 'f64', /) -> 'f64'"


def test_text_imports_from_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path).parent)
    program = raido.compile(MAIN)
    assert program.total(program.wrap([1, 2]), 10) == 13


def test_what_cannot_be_compiled(tmp_path, monkeypatch):
    with pytest.raises(raido.CompileError, match=r"(?s)<text>.fut:1.*x \+ true"):
        raido.compile("def main (x: i32) = x + true")
    with pytest.raises(raido.CompileError, match=r"cannot import `absent\.fut`"):
        raido.compile('import "absent"')
    with pytest.raises(FileNotFoundError):
        raido.load(tmp_path / "absent.fut")
    with pytest.raises(TypeError, match=r"load\(\) takes a path"):
        raido.compile(tmp_path)
    with pytest.raises((ValueError, raido.DeviceError), match="abacus"):
        raido.compile("def main = 1", device="abacus")
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(raido.CompileError, match="no-such-compiler"):
        raido.compile("def main = 1")


def test_warnings_are_kept():
    [warning] = raido.compile("def main (x: i32) = let unused = 1i32 in x").warnings
    assert "unused" in warning


def test_another_process_needs_no_files(program, run_python):
    pickled = pickle.dumps((program, program.total, program.wrap([1, 2])))
    script = f"""
        import pickle
        program, total, box = pickle.loads({pickled!r})
        print(total(box, 10), total(program.wrap([5]), 0), program.total(box, 0))
    """
    assert run_python(script) == "13.0 5.0 3.0"


def test_unpickling_compiles_nothing_and_calling_compiles_once(monkeypatch):
    pickled = pickle.dumps(raido.compile("def main (x: i32) = x + 41").main)
    with monkeypatch.context() as patch:
        patch.setenv("CC", "no-such-compiler")
        entry = pickle.loads(pickled)
        with pytest.raises(raido.CompileError):
            entry(1)
    assert entry(1) == 42
    monkeypatch.setenv("CC", "no-such-compiler")
    assert pickle.loads(pickled)(2) == 43


def test_values_and_errors_pickle(program):
    assert program.total(copy.deepcopy(program.wrap([4])), 0) == 4
    assert pickle.loads(pickle.dumps(raido.Variant("some", 1, 2))) == raido.Variant("some", 1, 2)
    with pytest.raises(raido.ProgramError) as caught:
        program["device"]([1], 5)
    again = pickle.loads(pickle.dumps(caught.value))
    assert (type(again), str(again)) == (raido.ProgramError, str(caught.value))


def test_tokens_and_opaque_values_go_by_the_source(program, tmp_path):
    moved = raido.load(write(tmp_path / "moved"))
    changed = raido.load(write(tmp_path / "changed", LIBRARY.replace("f64.sum", "f64.product")))
    for part in (lambda program: program, lambda program: program.total, lambda program: program.wrap([1])):
        assert tokenize(part(program), ensure_deterministic=True) == tokenize(part(moved)) != tokenize(part(changed))
    assert tokenize(program.total) != tokenize(program.wrap)
    assert moved.total(program.wrap([1]), 0) == 1
    with pytest.raises(TypeError, match="another type or program"):
        changed.total(program.wrap([1]), 0)


def test_on_a_gpu():
    source = """
        entry step (p: {xs: *[]f32, by: f32}) = {xs = map (* p.by) (p.xs with [0] = 1), by = f32.sum [p.by, 1]}
        entry dot [n] (xs: [n]f32) (ys: [n]f32) = f32.sum (map2 (*) xs ys)
    """
    try:
        program = raido.compile(source, device="opencl")
    except raido.DeviceError as error:
        if os.environ.get("RAIDO_TEST_OPENCL"):
            raise
        pytest.skip(f"no OpenCL device: {error}")
    xs = np.arange(8, dtype="f4")[::2]
    once = program.step({"xs": xs, "by": 2})
    twice = pickle.loads(pickle.dumps(program)).step(once)
    assert isinstance(twice["xs"], raido.DeviceArray) and twice["by"] == 4
    assert np.asarray(twice["xs"]).tolist() == [3, 12, 24, 36]
    assert (xs.tolist(), np.asarray(once["xs"]).tolist()) == ([0, 2, 4, 6], [2, 4, 8, 12])
    assert program.dot(once["xs"], xs) == raido.compile(source).dot(once["xs"], xs) == 112
    with pytest.raises(ValueError, match="`ys`"):
        program.dot(xs, xs[1:])
