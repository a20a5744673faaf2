"""Gradients agree with central differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import raido

RNG = np.random.default_rng(2)
X, V = RNG.uniform(0.1, 0.9, (8, 5)), RNG.uniform(0.1, 0.9, 5)
MASK, LABELS, WIDE = RNG.random((8, 5)) < 0.3, RNG.integers(0, 5, 8), RNG.normal(size=(5, 70)) / 4

UNARY = "exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arctanh sqrt cbrt"
FORMULAS = [
    " + ".join(f"np.{name}(x * v)" for name in UNARY.split()),
    "x / v + x ** v + v ** 3 + 2 ** x + np.hypot(x, v) + np.arctan2(x, v) + np.logaddexp(x, v) + np.arccosh(x + 1)",
    "abs(x - v) + np.maximum(x, v) + np.clip(x, 0.3, v) + x % v + np.floor(3 * x) * v + 1 / x - np.copysign(x, -v)",
    "x.sum(0) * v + x.prod(0) + x.max(0) * v.min() + x.mean() + x.std(0, ddof=1) + np.linalg.norm(x * v, axis=0)",
    "x[1:, ::-2] * x[:-1, :3] + v[None, 1:4] + x.T[1:4, 1:].T + x.reshape(5, 8)[:3, 1:].T + x[2, 2]",
    "np.pad(x * v, 2, 'reflect') * np.pad(np.roll(x, 2, 1), 2) + np.concatenate([v, v[:4]]) + np.tile(v[:3], 3)",
    "x[np.arange(8), LABELS] * v[LABELS] + np.trace(x) + x.cumsum(1)[:, 3] + np.convolve(v, x[0, :4])",
    "np.tanh((x * v) @ WIDE) @ (WIDE.T @ x.T) + x @ v + np.einsum('ij,j,kj->k', x, v, x)",
    "np.where(x > 0.5, np.sqrt(x - 0.5) * v, v) + np.nanmean(np.where(MASK, np.nan, x) * v, 0) + x[x > 0.5].mean()",
    "np.ma.array(x * v, mask=MASK).std(0).sum() + np.ma.log(x - v).mean() + (x.astype(np.float32) > v).sum()",
]


def differences(function, point):
    steps = np.eye(point.size).reshape(-1, *point.shape) * 1e-6
    return np.reshape([(function(point + step) - function(point - step)) / 2e-6 for step in steps], point.shape)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("formula", FORMULAS)
def test_against_central_differences(formula):
    function = eval(f"lambda x, v: np.sin(({formula}) / 4).sum()")
    value, (dx, dv) = raido.value_and_grad(function, argnums=(0, 1))(X, V)
    assert value == pytest.approx(function(X, V))
    assert_allclose(dx, differences(lambda x: function(x, V), X), rtol=1e-5, atol=1e-6)
    assert_allclose(dv, differences(lambda v: function(X, v), V), rtol=1e-5, atol=1e-6)


def test_special_functions():
    special = pytest.importorskip("scipy.special")
    slope = raido.grad(lambda v: (special.gammaln(v) + special.erf(v)).sum())
    assert_allclose(slope(V), special.digamma(V) + 2 / np.sqrt(np.pi) * np.exp(-V * V))


def test_through_assignments_and_long_loops():
    def function(u):
        for _ in range(60):
            u = u.copy()
            u[1:-1] += 0.2 * np.sin(u[2:] - 2 * u[1:-1] + u[:-2])
        return (u**2).sum()

    assert_allclose(raido.grad(function)(V), differences(function, V), rtol=1e-6)


def test_masked_cells_add_nothing():
    cells = np.ma.masked_invalid([1.0, np.nan, 3.0])
    dm, ds = raido.grad(lambda m, s: (m * m * s).sum(), (0, 1))(cells, 2.0)
    assert_array_equal(dm, [4, 0, 12])
    assert ds == 10


def test_structures_types_and_auxiliary_results():
    def loss(model, x):
        error = x @ model["weights"] + model["bias"][0]
        return (error**2).mean(), error

    x, model = X.astype(np.float32), {"weights": V.astype(np.float32), "bias": (0.5,), "unused": np.ones(2)}
    gradient, error = raido.grad(loss, has_aux=True)(model, x)
    assert_allclose(gradient["weights"], 2 * x.T @ error / 8, rtol=1e-5)
    assert gradient["weights"].dtype == np.float32
    assert gradient["bias"] == pytest.approx((2 * error.mean(),))
    assert_array_equal(gradient["unused"], [0, 0])


def test_gradients_nest_and_fuse():
    assert raido.grad(raido.grad(lambda x: np.where(x > 0, (x - 1) ** 2 * x, 0)))(1.0) == 2
    slope = raido.grad(lambda v: (v**2).sum())
    assert_allclose(raido.fuse(lambda v, rate: v - rate * slope(v))(V, 0.25), V / 2)
    assert_array_equal(raido.grad(np.prod)(np.array([2.0, 0.0, 3.0])), [0, 6, 0])


@pytest.mark.parametrize(
    ("function", "point", "message"),
    [
        (lambda x: x * 2, V, "one real float"),
        (lambda x: x.sum(), LABELS, "int64"),
        (lambda x: abs(x * 1j).sum(), V, "complex"),
        (lambda x: x.cumprod().sum(), V, "only the sum"),
    ],
)
def test_refusals(function, point, message):
    with pytest.raises(TypeError, match=message):
        raido.grad(function)(point)
