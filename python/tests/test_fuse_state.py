"""A fused function follows whatever it reads, and refuses what it could not repeat."""

import dataclasses
import functools
import gc
import math
import pickle
import random
import sys
import time
import types
import weakref
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import numpy as np
import pytest
from dask.base import tokenize
from numpy.testing import assert_allclose, assert_array_equal

import raido

X = np.arange(6.0)
SCALE = 2.0
TABLE = np.ones(6)
COUNTER = 0
Pair = namedtuple("Pair", "low high")


def helper(x):
    return x * SCALE + TABLE.sum()


@raido.fuse
def importable(x):
    return helper(x) + 1


def test_globals_are_read_on_every_call(monkeypatch):
    function, module = raido.fuse(lambda x: helper(x)), sys.modules[__name__]
    for scale, table in ((3.0, np.zeros(6)), (4.0, X.copy())):
        monkeypatch.setattr(module, "SCALE", scale)
        monkeypatch.setattr(module, "TABLE", table)
        for _ in range(2):
            assert_array_equal(function(X), helper(X))
            table += 1
    assert function.traces == 1
    monkeypatch.setattr(module, "helper", lambda x: -x)
    assert_array_equal(function(X), -X)


def test_closures_defaults_containers_and_modules():
    weights, settings, module, shift = X.copy(), {"rates": [1.0, 2.0], "mode": "a"}, types.ModuleType("config"), 1.0
    module.bias = 5.0

    def plain(x, extra=X.copy()):  # noqa: B008
        return x * (weights * 2) + sum(settings["rates"]) * (settings["mode"] == "a") + module.bias + shift + extra

    function = raido.fuse(plain)
    changes = (
        lambda: weights.fill(3),
        lambda: settings["rates"].append(4.0),
        lambda: settings.update(mode="b"),
        lambda: setattr(module, "bias", 6),
        lambda: plain.__defaults__[0].fill(1),
    )
    for change in changes:
        assert_array_equal(function(X), plain(X))
        change()
        shift += 1
    assert_array_equal(function(X), plain(X))


def test_a_captured_array_whose_cells_decide_the_shape():
    chosen = X > 2
    function = raido.fuse(lambda x: np.sort(TABLE)[chosen] * x[chosen])
    for _ in range(2):
        assert_array_equal(function(X), X[chosen])
        chosen[0] = True


class Layer:
    gain = 1.0

    def __init__(self, weights):
        self.weights = weights

    @property
    def doubled(self):
        return self.weights * 2

    def __call__(self, x):
        return x * self.doubled * self.gain

    @raido.fuse
    def twice(self, x):
        return self(self(x))


def test_methods_follow_their_objects(monkeypatch):
    for layer in (Layer(X.copy()), Layer(X + 1)):
        layer.weights += 1
        monkeypatch.setattr(Layer, "gain", Layer.gain + 1)
        assert_array_equal(layer.twice(X), layer(layer(X)))
    assert Layer.twice.traces == 1


class Biased(Layer):
    @np.errstate(all="ignore")
    def __call__(self, x):
        return super().__call__(x) + helper(x)


def test_inherited_and_decorated_methods(monkeypatch):
    layer = Biased(X.copy())
    function = raido.fuse(layer)
    for scale in (2.0, 3.0):
        monkeypatch.setattr(sys.modules[__name__], "SCALE", scale)
        layer.weights += 1
        assert_array_equal(function(X), layer(X))


@dataclasses.dataclass(frozen=True)
class Point:
    x: np.ndarray
    offset: float = 1.0

    def moved(self):
        return Point(helper(self.x) + self.offset)


def test_objects_that_the_function_makes(monkeypatch):
    function = raido.fuse(lambda x: Point(Biased(x)(x)).moved())
    for scale in (2.0, 3.0):
        monkeypatch.setattr(sys.modules[__name__], "SCALE", scale)
        monkeypatch.setattr(Layer, "gain", scale)
        assert type(function(X)) is Point
        assert_array_equal(function(X).x, function.__wrapped__(X).x)


def test_numbers_are_values_unless_they_shape_the_code():
    def plain(x, rate, steps, axis=0):
        for _ in range(steps):
            x = x * math.sqrt(rate / 2) if rate > 0 else x - rate
        return x.sum(axis), rate + 1

    function = raido.fuse(plain)
    for rate, steps, traces in ((1.0, 2, 1), (2.5, 2, 1), (-1.0, 2, 2), (-3.0, 2, 2), (7.0, 3, 3), (4.0, 2, 3)):
        assert function(X, rate, steps, axis=-1) == pytest.approx(plain(X, rate, steps))
        assert function.traces == traces
    add, small = raido.fuse(lambda x, n: x + 100 // n), np.ones(2, np.int8)
    assert [add(small, n)[0] for n in (1, 50)] == [101, 3]
    assert add.traces == 1
    with pytest.raises(ZeroDivisionError):
        add(small, 0)
    add = raido.fuse(lambda x, n: x + n)
    add(small, 1)
    with pytest.raises(OverflowError):
        add(small, 1000)


def test_frequent_traces_warn():
    function = raido.fuse(lambda x: x + len(x) ** 0)
    with pytest.warns(raido.RetraceWarning):
        for length in range(70):
            assert function(np.zeros(length)).sum() == length


@dataclasses.dataclass
class Summary:
    total: float
    name: str


def test_structures_nesting_and_functions_as_arguments():
    @raido.fuse
    def function(pair, *, by, options):
        doubled = importable(by(pair.low))
        return {"pair": Pair(doubled, doubled), "rest": [Summary(pair.high.sum(), options["name"]), None, pair.low]}

    for offset in (1.0, 2.0):
        result = function(Pair(X, X + 1), by=functools.partial(lambda a, b: a + b, offset), options={"name": "n"})
        assert_array_equal(result["pair"].low, helper(X + offset) + 1)
        assert result["pair"].low is result["pair"].high
        assert result["rest"][:2] == [Summary(21.0, "n"), None]
        assert result["rest"][2] is X
    assert function.traces == 1


def test_results_are_new_arrays():
    function = raido.fuse(lambda x: (x.copy(), x.copy(), np.ones(2), np.array([1, 2])))
    for _ in range(2):
        results = function(X)
        assert [result.sum() for result in results] == [15, 15, 2, 3]
        assert not np.shares_memory(results[0], results[1])
        for result in results:
            result[:] = 0


def test_arguments_are_written():
    @raido.fuse
    def step(position, speed, out):
        position[1:] += speed[1:]
        return np.multiply(position, 2, out=out)

    position, out = X.copy(), np.empty(6)
    assert step(position, np.ones(6), out) is out
    assert_array_equal(out, [0, 4, 6, 8, 10, 12])
    assert_array_equal(position * 2, out)
    step(position, position, out)
    assert_array_equal(position, out / 2)
    with pytest.raises(raido.TraceError, match="shares memory"):
        step(position, position[:], out)
    position.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        step(position, np.ones(6), out)


def counts(x):
    global COUNTER
    COUNTER += 1


def imports(x):
    import random as chance

    return x * chance.random()


def sets_an_attribute(x):
    LAYER.weights = x


GENERATOR, LOG, LAYER, DRAW, TICKETS = np.random.default_rng(0), [], Layer(X), np.random.rand, iter(range(9))
REFUSED = {
    r"np\.random\.rand|numpy\.random\.rand": lambda x: x + np.random.rand(6),
    "default_rng": lambda x: x + np.random.default_rng().random(),
    r"Generator\.normal": lambda x: x + GENERATOR.normal(),
    "rand": lambda x: x + DRAW(),
    r"random\.random": imports,
    r"random\.choice": lambda x: random.choice([x, -x]),
    r"time\.time": lambda x: x + time.time(),
    "print": lambda x: print(x),
    "iterator": lambda x: x + next(TICKETS),
    "change to a list": lambda x: LOG.append(x),
    "COUNTER": counts,
    r"Layer\.weights": sets_an_attribute,
    r"numpy\.sort": lambda x: np.sort(x),
    r"numpy\.gcd": lambda x: np.gcd(x.astype(int), 2),
    r"numpy\.linalg\.svd": lambda x: np.linalg.svd(x[None]),
    r"ndarray\.tobytes": lambda x: x.tobytes(),
    "`if`": lambda x: x if x.sum() > 0 else -x,
    "math module": lambda x: math.exp(x[0]),
    "selection by booleans": lambda x: x[x > 0],
    "reshaped": lambda x: np.outer(x, x).T.reshape(-1).fill(0),
    r"numpy\.where on a masked": lambda x: np.where(x > 0, np.ma.masked_less(x, 1), 0),
}


@pytest.mark.parametrize("named", REFUSED)
def test_what_cannot_be_traced_is_named(named):
    with pytest.raises(raido.TraceError, match=named):
        raido.fuse(REFUSED[named])(X)
    assert (COUNTER, LOG, LAYER.weights is X) == (0, [], True)


def test_a_warm_call_has_no_python_frame():
    function, frames = raido.fuse(lambda x, s: (helper(x) * s, x.sum())), []
    function(X, 1.0)
    sys.setprofile(lambda frame, event, _: frames.append(frame) if event == "call" else None)
    function(X, 2.0)
    sys.setprofile(None)
    assert frames == []


def test_threads_share_a_function():
    function = raido.fuse(lambda x, s: (x * s).sum())
    cases = [(np.ones(20_000 + n % 5), float(n)) for n in range(100)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda case: function(*case), cases)) == [len(x) * s for x, s in cases]


def test_a_trace_does_not_keep_its_arguments():
    x = X.copy()
    alive, function = weakref.ref(x), raido.fuse(lambda x: helper(x))
    function(x)
    del x
    assert alive() is None


def test_a_cycle_through_a_trace_is_collected():
    layer = Layer(X)
    layer.fused = raido.fuse(layer)
    layer.fused(X)
    alive = weakref.ref(layer)
    del layer
    gc.collect()
    assert alive() is None


def test_pickling_and_tokens():
    def scaling(factor):
        return raido.fuse(lambda x: (x * factor).sum())

    assert pickle.loads(pickle.dumps(importable)) is importable
    assert_array_equal(pickle.loads(pickle.dumps(raido.fuse(helper)))(X), helper(X))
    function, token = scaling(3.0), tokenize(scaling(3.0))
    assert function(X) == pickle.loads(cloudpickle.dumps(function))(X) == 45
    assert_allclose(pickle.loads(cloudpickle.dumps(raido.grad(function)))(X), 3)
    assert tokenize(function) == token != tokenize(scaling(4.0))
    assert tokenize(raido.grad(function)) == tokenize(raido.grad(scaling(3.0))) != token


def test_a_script_pickles_its_functions(run_python):
    script = """
        import pickle, cloudpickle, raido

        @raido.fuse
        def double(x, *, by=2):
            return by * x

        copied, by_name = cloudpickle.dumps(double), pickle.loads(pickle.dumps(double))
        del double
        print(by_name(2), pickle.loads(copied)(3))
    """
    assert run_python(script) == "4 6"
