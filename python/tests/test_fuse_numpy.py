"""Fused functions give what NumPy gives: values, types, shapes, classes and masks."""

import os
import random

import numpy as np
import pytest

import raido

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

IS_FULL = os.environ.get("RAIDO_TEST_FULL") == "1"
TYPES = [np.dtype(code) for code in "?bBhiIlLefdFD"]


def assert_same(actual, expected, context=""):
    assert type(actual) is type(expected), context
    if isinstance(expected, tuple | list):
        assert len(actual) == len(expected), context
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair, context)
    elif isinstance(expected, np.ma.MaskedArray):
        np.testing.assert_array_equal(np.ma.getmaskarray(actual), np.ma.getmaskarray(expected), context)
        assert_same(np.asarray(actual.filled(0)), np.asarray(expected.filled(0)), context)
    elif isinstance(expected, np.ndarray | np.generic):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), context
        if expected.dtype.kind in "fc":
            tolerance = min(np.finfo(expected.dtype).eps * 200, 0.01)
            np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, err_msg=context)
        else:
            np.testing.assert_array_equal(actual, expected, context)
    else:
        assert actual == expected, context


def agree(function, *args, context=""):
    """Both raise an error of one class, or both give the same."""
    try:
        expected = function(*args)
    except (TypeError, ValueError, IndexError, OverflowError) as error:
        standard = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
        with pytest.raises(standard) as raised:
            raido.fuse(function)(*args)
        assert not isinstance(raised.value, raido.TraceError), context
    else:
        assert_same(raido.fuse(function)(*args), expected, context)


def sample(rng, dtype, shape):
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    if dtype.kind in "iu":
        return rng.integers(0 if dtype.kind == "u" else -5, 6, shape).astype(dtype)
    cells = np.round(rng.normal(size=shape) * 2, 1) + (1j * rng.normal(size=shape) if dtype.kind == "c" else 0)
    return np.asarray(cells, dtype)


def operands():
    rng = np.random.default_rng(1)
    x, y, v, t = (rng.normal(size=shape) for shape in ((9, 6), (9, 6), 6, (8, 3, 5)))
    n = x.copy()
    n[1, 2] = n[4, 0] = n[4, 5] = np.nan
    mask = rng.random((9, 6)) < 0.3
    mask[3] = True
    m = np.ma.array(np.round(y), mask=mask, fill_value=-7.0)
    others = {"f": x.astype(np.float32), "i": rng.integers(-4, 5, (9, 6)), "k": np.array([5, 0, -2, 0]), "e": x[:0]}
    return {"x": x, "y": y, "v": v, "t": t, "n": n, "m": m, "w": np.ma.array(x, mask=x > 1), "s": 1.5, "j": 2} | others


EXPRESSIONS = """
x + y * 2, -x, +x, abs(x), x // y, x % y, divmod(x, y), x ** 3
x ** j, abs(x) ** s, 2 ** x, x ** -1, s * f, f + np.float64(s)
i // 0, i % 0, i // (i + 1), i % -3, np.fmod(i, i - 1), i ** 2, i ** abs(i), i / j, i << 2, i >> abs(i), ~i & 6 | 1 ^ i
i ** i
i.astype(np.uint8) + 300
i.astype(np.uint8) < -1, i.astype(np.int8) > 1000 * j, i.astype(np.uint64) > i, (x > 0) + (y > 0), (x > 0) * s
np.maximum(n, y), np.fmin(n, y), n.max(1), n.argmax(1), n.argmin(), np.nanmax(n, 0), np.nanargmin(n, 1)
np.nanargmax(n * np.nan, 1)
np.nansum(n), np.nanmean(n, 1), np.nanvar(n, 0, ddof=1), np.nanstd(n, axis=1, keepdims=True), np.nancumsum(n, 1)
np.where(x > 0, f, 0), np.where(i, 1, 2.5), np.clip(x, -s, 1), i.clip(0), np.clip(n, y, None), f.clip(max=0.5)
np.select([x > 1, x > 0], [y, f], 7), np.round(x, 2), np.nan_to_num(n / i), np.isclose(x, f), np.sinc(x)
np.add.reduce(x), np.maximum.accumulate(x, 1), np.subtract.outer(v, k), np.logical_or.reduce(i > 2, 1)
x.sum(), f.sum((0, 1), keepdims=True), i.astype(np.int8).sum(0), (x > 0).sum(), t.prod((0, -1)), f.sum(dtype=float)
f.mean(1), i.mean(), x.var(ddof=1), t.std((1, 2)), f.var(0), np.ptp(x, 1), x.max(initial=9), x.sum(1, where=y > 0)
(x > 0).any(0), i.all(1), np.count_nonzero(i), t.argmax(1, keepdims=True), np.average(x, 1, abs(v)), np.trapezoid(x)
e.sum(0), e.prod(), e.mean(0), e.all(), e + 1, e.T @ e, e.max(1)
e.max(0, initial=2), e.cumsum(0), e[:, ::2].reshape(0, 3)
e.max()
e.argmin(0)
x.sum(2)
x + k
x.cumsum(), t.cumsum(1), i.cumprod(0), np.cumsum(x > 0, 1), x / x.cumsum(1)[:, -1:]
np.linalg.norm(x), np.linalg.norm(f, axis=1), np.linalg.norm(v, 1), np.linalg.norm(x, np.inf), np.linalg.norm(v, 3)
x[1], x[-1, 2], x[::-2, 1:-1], t[..., None, 1], x[None, :, None], x[j:], x[7:2], x[20:-20:-3], (x + y)[::3, ::-1]
x[k], x[:, k], x[k, k], t[k[:, None], :, [0, 1]], t[:, 1, k % 5], x[[True, False] * 4 + [True]], np.take(x, k, 1)
x[np.arange(9), i[:, 0]], np.take_along_axis(x, x.argmax(1, keepdims=True), 1), x[x[:, 0].argmax()]
x[k * 9]
x[9]
x[x > 9].min()
x[x < 0].max(), x[x > 0].sum(), x[y > 0].mean(), (x[y > 0] ** 2).std(ddof=1), x[x > 0].size + np.int64(0)
x.T, t.transpose(1, 2, 0), np.swapaxes(t, 0, 2), np.moveaxis(t, 0, -1), t.mT, np.flip(t, (0, 2)), x.T.ravel()
(x * 2).reshape(3, -1), t.reshape(4, 30)[1:, ::7], x.reshape(6, 9, order="F"), x.flatten(), np.expand_dims(x, (0, 2))
np.broadcast_to(v, (3, 6)), x[:1].squeeze(), np.atleast_2d(v)
np.diagonal(x, 1), np.diag(v, -1), np.trace(x), np.triu(x, 1)
np.roll(x, 2), np.roll(x, (1, -j), (0, 1)), np.diff(x), np.diff(i, 2, 0), np.diff(v, prepend=0), np.gradient(x, s)
np.pad(x, 1), np.pad(x, ((0, 2), (1, 0)), constant_values=s), np.pad(v, 9, "reflect"), np.pad(x, 2, "edge")
np.pad(x, (1, 2), "wrap"), np.pad(x, 2, "reflect"), np.pad(x, (2, 0), "symmetric"), np.split(x, 3), np.array_split(v, 4)
np.concatenate([x, f, i], 1), np.stack([x, y, x * y], -1), np.vstack([x, v]), np.hstack([v, s]), np.column_stack([v, v])
np.tile(v, (2, 2)), np.repeat(x, 2, 1), np.repeat(k, [1, 0, 2, 1]), np.meshgrid(v, k), np.array([v[0], s, 1])
x @ v, v @ x.T, x.T @ y[:, 0], v @ v, x @ y.T, i.T @ i, t @ t.mT, np.dot(t, x[:5]), np.outer(v, k), np.inner(x, y)
np.tile(x, (4, 5)) @ np.tile(y, (3, 5)).T + 1
np.tensordot(t, t, ([0, 2], [0, 2])), np.vecdot(x, y), np.cross(x[:, :3], v[3:])
np.einsum("ij,ij->i", x, y), np.einsum("ij,kj", x, y), np.einsum("ii", x[:6]), np.einsum("...j,...kj->k...", t[:, 0], t)
np.einsum("i,ij,j->", x[:, 0], y, v), np.einsum("bij,bkj->bik", t, t), np.convolve(v, k), np.convolve(k, v, "same")
np.zeros_like(f), np.ones_like(x, int), np.full_like(i, s)
np.zeros(x.shape) + x, np.eye(6, k=1) * v, np.arange(2, 14, j) * v
np.linspace(0, s, 6) * v, np.asarray(x, np.float32), np.polyval(v, x)
np.lib.stride_tricks.sliding_window_view(v, 3).max(-1)
x.shape, len(x), x.ndim * x.size, x.dtype == f.dtype, isinstance(x, np.ndarray), type(s) is float, np.sqrt(s), s // j
(x + 1j * y) * x.astype(np.complex64), abs(x + 1j), (x * 1j).imag
np.angle(x + 1j * y), (x + 1j).var(1), np.exp(1j * f).sum(1)
m + w, m * 2, x - m, m / i, 1 / m, m // 2, m % 2, m ** 0.5, -m, abs(m), m > 0, m == w, np.ma.array(f, mask=m.mask) * 2.0
np.log(m), np.sqrt(m), np.exp(m), np.divide(w, m), np.ma.log(x), np.ma.sqrt(m), np.ma.arcsin(x), np.maximum(m, w), m + n
m.sum(), m.sum(1), m.prod(0), m.mean(), m.mean(1), np.mean(w, 0), m.var(1, ddof=1), m.std(0), m.std(), m.min(1), m.max()
m[3].sum(), m[3].mean(), m[3, 0], m[0], m.count(), m.count(1), m.argmax(1), m.cumsum(1), (m > 0).any(1), m.anom(0)
m.filled(), m.filled(s), (m + 1).filled(), m.mask, w.data, np.ma.getmaskarray(x), np.ma.count_masked(m), m.fill_value
(m - m.mean(1, keepdims=True)) / m.std(1, keepdims=True), x - w.mean(), w - m[3].max(), np.ma.average(m, 1, abs(v))
np.ma.masked_invalid(n).mean(1), np.ma.masked_where(x > 0, m)
np.ma.masked_less(i, 0).mean(0), np.ma.masked_equal(i, 1).filled()
np.ma.where(m > 0, w, 0), np.ma.where(x > 0, np.ma.masked, i)
np.ma.concatenate([m, x]), np.ma.dot(m, w.T), np.ma.maximum(m, w)
m.T, m.reshape(-1), m[k], np.roll(m, 1, 0), np.diff(m), m.astype(int)
np.clip(m, 0, 1), np.ma.masked_array(x, y > 0, fill_value=s).filled()
"""


@pytest.mark.parametrize("source", EXPRESSIONS.strip().splitlines())
def test_expression(source):
    values = operands()
    agree(eval(f"lambda {', '.join(values)}: ({source})"), *values.values())


STATEMENTS = """
z = x.copy(); z[1:-1, 1:-1] = z[2:, 1:-1] + z[:-2, 1:-1]; z[0] = s; z[:, -1] *= 2
z = np.zeros((9, 6), np.float32); row = z[2]; z += x; row -= 1; z = z, row
z = np.empty_like(x); z[::2] = 1; z[1::2] = y[:4]; z[::-3, ::-2] += v[:3]; z.T[1] = 5
z = x * 1; z[z < 0] = 0; z[y > 0] *= 2; c = y < -1; z[c] = np.exp(y[c]); z[x[:, 0] > 0] = v
z = x + 0; z[k] = y[:4]; z[k, k] += 1; z[:, [1, 2]] = 0
z = x + 0; z.reshape(3, 18)[1, 2:9] = 4; flat = z.ravel(); z[0] = 1; z = z, flat
z = i + 0; z += 0.5
z = i + 0; z[0] = 2.7; z[1] = x[1]; np.fill_diagonal(z, 9); np.add(z, 1, out=z, where=x > 0)
z = x.sum(); first = z; z += 1; z = z, first
z = np.broadcast_to(v, (2, 6)); z[0] = 1
z = m.copy(); z[0] = 1; z[1, 1] = np.ma.masked; z[x > 1] = np.ma.masked; z += w
"""


@pytest.mark.parametrize("source", STATEMENTS.strip().splitlines())
def test_statements(source):
    values, scope = operands(), {"np": np, "__name__": "statements"}
    exec(f"def function({', '.join(values)}): {source}; return z", scope)
    agree(scope["function"], *values.values())


UNSUPPORTED = {"bitwise_count", "frexp", "gcd", "lcm", "isnat", "spacing"}
UFUNCS = sorted({f.__name__ for f in vars(np).values() if isinstance(f, np.ufunc) and not f.signature} - UNSUPPORTED)


@pytest.mark.parametrize("name", UFUNCS)
def test_ufunc_on_random_types(name):
    rng, ufunc = np.random.default_rng(UFUNCS.index(name)), getattr(np, name)
    for _ in range(60 if IS_FULL else 6):
        # NumPy's complex functions differ among platforms on their branch cuts, and its reciprocal of 0 is undefined.
        types = TYPES[8:11] if name == "reciprocal" else TYPES[:11] if "power" in name else TYPES
        args = [sample(rng, types[rng.integers(len(types))], 7) for _ in range(ufunc.nin)]
        if args[0].dtype.kind == "f":
            args[0][:4] = np.nan, np.inf, -np.inf, 0
        if ufunc.nin == 2 and rng.random() < 0.4:
            args[rng.integers(2)] = (3, -1.5, True, np.int16(2))[rng.integers(4)]
        agree(lambda *operands: ufunc(*operands), *args, context=repr(args))


def random_step(rng, shape):
    """Source that makes a new `a` from the last, and from an earlier one `b`."""
    axis, rank = rng.randrange(max(len(shape), 1)), len(shape)
    key = ", ".join(rng.choice([":", "1:", ":-1", "::-1", "::2", "1::-1"]) for _ in shape)
    steps = ["a = np.tanh(a) * a", "a = a + b.mean()", "a = np.where(a > 0.1, a, -2 * a)", "b = a", "a = a[None]"]
    if rank:
        reduction = rng.choice(["sum", "max", "mean", "var"])
        steps += 3 * [f"a = a - a.{reduction}({axis}, keepdims=True)", f"a = a[{key}]"]
        steps += [f"a = a.{reduction}({axis})", f"a = np.roll(a, 3, {axis})", f"a = np.moveaxis(a, {axis}, 0)"]
        steps += [
            f"a = np.concatenate([a, np.sin(a)], {axis})",
            f"a = a.cumsum({axis}) / 9",
            "a = a.reshape(-1, len(a))",
        ]
        steps += [f"a = a.copy(); a[{key}] += np.exp(-a[{key}] ** 2)", "a = a * np.sin(a).sum(-1)[..., None]"]
    return rng.choice(steps)


def random_program(seed):
    rng = random.Random(seed)
    x = np.random.default_rng(seed).normal(size=rng.choice([(70,), (9, 40), (33, 3), (8, 2, 17), (2, 9, 4), (70, 18)]))
    x = rng.choice([x, x.T.copy().T, np.repeat(x, 2, -1)[..., ::-2]])
    scope, lines = {"np": np, "a": x, "b": x, "__name__": "program"}, []
    while len(lines) < 7:
        trial, line = dict(scope), random_step(rng, scope["a"].shape)
        exec(line, trial)
        if trial["a"].size:
            scope, lines = trial, [*lines, line]
    source = f"def function(a): b = a; {'; '.join(lines)}; return a * 1, b * 1"
    exec(source, scope)
    return scope["function"], x, source


@pytest.mark.parametrize("seed", range(1000 if IS_FULL else 60))
def test_random_program_and_its_gradient(seed):
    function, x, source = random_program(seed)
    for actual, expected in zip(raido.fuse(function)(x), function(x), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-9, strict=True, err_msg=source)

    def total(x):
        return sum(np.sin(part / 9).sum() for part in function(x))

    direction, step = np.random.default_rng(seed + 1).normal(size=x.shape), 1e-7
    slope = (total(x + step * direction) - total(x - step * direction)) / (2 * step)
    assert (raido.grad(total)(x) * direction).sum() == pytest.approx(slope, rel=1e-4, abs=1e-4), source


def test_both_tiers_give_the_same_bits(run_python):
    script = f"""
        import hashlib, sys
        sys.path.insert(0, {os.path.dirname(__file__)!r})
        import raido
        from test_fuse_numpy import random_program
        for seed in range({200 if IS_FULL else 8}):
            function, x, source = random_program(seed)
            results = raido.fuse(function)(x)
            print(hashlib.sha1(b"".join(result.tobytes() for result in results)).hexdigest(), source)
    """
    interpreted, compiled = (run_python(script, os.environ | {"RAIDO_TIER": tier}) for tier in ("interpret", "compile"))
    assert interpreted.splitlines() == compiled.splitlines()


def test_scipy():
    special, stats = pytest.importorskip("scipy.special"), pytest.importorskip("scipy.stats")
    names = ("erf", "erfc", "ndtr", "expit", "logit", "gamma", "gammaln", "softmax", "log_softmax", "logsumexp")
    x = operands()["x"]
    agree(lambda x: [getattr(special, name)(x) for name in names], x)
    agree(lambda x: (special.logsumexp(np.log(x * (x > 1)), 1), special.xlogy(x > 0, x) * stats.norm.ppf(0.9)), x)
    with pytest.raises(raido.TraceError, match="rvs"):
        raido.fuse(lambda x: x + stats.norm(0, 1).rvs())(x)


def test_awkward_arrays():
    x = np.arange(24.0).reshape(4, 6)
    unaligned = np.frombuffer(b"\0" + x.tobytes(), offset=1).reshape(4, 6)
    field = np.rec.fromarrays([x, x.astype(np.int8)])["f0"].view(np.ndarray)
    function = raido.fuse(lambda a: a[1:] * a.sum(0))
    for a in 2 * [x, x.astype(">f8"), unaligned, field, x[::-1, ::2], np.broadcast_to(x[0], (4, 6)), x.T.copy().T]:
        assert_same(function(a), a[1:] * a.sum(0))
    truths = np.array([0, 2, 255, 1], np.uint8).view(bool)
    assert raido.fuse(lambda a: (a & True).sum())(truths) == 3


def test_long_loops_unroll():
    def diffuse(u, steps):
        for _ in range(steps):
            u = u.copy()
            u[1:-1] += 0.2 * (u[2:] - 2 * u[1:-1] + u[:-2])
        return u

    agree(diffuse, np.arange(20.0) ** 2, 120)


def test_rows_and_results_share_one_pass():
    @raido.fuse
    def softmax(x):
        weights = np.exp(x - x.max(1, keepdims=True))
        total = weights.sum(1, keepdims=True)
        return weights / total, np.log(total)

    assert sum(line.startswith("loop") for line in softmax.explain(np.ones((64, 100))).splitlines()) == 1


def test_compiled_remainders_are_exact(run_python):
    script = """
        import numpy as np
        import raido
        rng = np.random.default_rng(0)
        for kind in (np.float32, np.float64):
            divisors = np.append(rng.normal(size=9000), [0, np.inf, np.finfo(kind).smallest_subnormal]).astype(kind)
            with np.errstate(invalid="ignore"):
                multiples = divisors * np.floor(2 ** rng.uniform(0, 60, 9003)).astype(kind)
                cells = np.stack([multiples, np.nextafter(multiples, 0), np.nextafter(multiples, np.inf)])
                expected = np.fmod(cells, divisors)
            print(np.array_equal(raido.fuse(np.fmod)(cells, divisors), expected, equal_nan=True), end="")
    """
    assert run_python(script, os.environ | {"RAIDO_TIER": "compile"}) == "TrueTrue"
