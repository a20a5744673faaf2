"""One trace serves arrays of any size, with the bits that their own trace would give."""

import numpy as np
import pytest
from test_fuse_numpy import EXPRESSIONS, IS_FULL, STATEMENTS, assert_same, operands, random_program

import raido

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def rows(count, columns=5):
    return np.random.default_rng(count).normal(size=(count, columns))


def assert_same_bits(actual, expected, context=""):
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, context, strict=True)


def smooth(x):
    result = np.zeros_like(x)
    result[1:-1] = (x[2:] + x[:-2]) / 2
    result[x < 0] *= 2
    return result


WEIGHTS = rows(5, 30)
FOR_ANY_SIZE = {
    "chain": lambda x: np.where(x > 0, 2.5 * x + np.tanh(x), x**2),
    "softmax": lambda x: np.exp(x - x.max(1, keepdims=True)) / np.exp(x).sum(1, keepdims=True),
    "statistics": lambda x: [x.mean(), x.std(0, ddof=1), np.nanvar(x), x.argmin(0), x[x > 0].sum(), x.cumsum()],
    "views": lambda x: [x[1:] - x[:-1], x[::-2, None, 1], x.T, x.reshape(-1), np.roll(x, 1, 0), np.gradient(x, axis=0)],
    "joins": lambda x: [np.stack([x, -x], 1), np.vstack([x, x[0]]), np.diff(x, axis=0, prepend=0), x[x.argmax(0)]],
    "writes": smooth,
    "products": lambda x: [np.tanh(x @ WEIGHTS) @ WEIGHTS.T, x.T @ x[:, 0]],
    "masks": lambda x: [np.ma.masked_less(x, -1).std(0), np.log(np.ma.masked_invalid(x)).mean(1)],
}


@pytest.mark.parametrize("name", FOR_ANY_SIZE)
def test_sizes_share_a_trace(name):
    function = FOR_ANY_SIZE[name]
    fused = raido.fuse(function)
    for count in (10, 3, 77, 300, 5000):
        assert_same(fused(rows(count)), function(rows(count)), name)
    assert fused.traces == 1


def test_gradients_share_a_trace():
    def loss(weights, x):
        return (np.tanh(x @ weights)[1:] ** 2).mean()

    gradient = raido.grad(loss)
    for count in (10, 3, 300):
        np.testing.assert_allclose(gradient(WEIGHTS, rows(count)), raido.grad(loss)(WEIGHTS, rows(count)), atol=1e-14)
    assert gradient.traces == 1


def caught(x):
    try:
        return x + np.ones((4, 1))
    except ValueError:
        return -x


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x / len(x),
        lambda x: x * x[1:].size,
        lambda x: x if x.shape[0] % 2 else -x,
        lambda x: x * float(np.ones_like(x).sum()),
        lambda x: sum(row * at for at, row in enumerate(x)),
        lambda x: x[3:].max(0, initial=-9),
        lambda x: np.roll(x, 4, 0),
        lambda x: x[:3].squeeze(),
        caught,
    ],
)
def test_what_a_function_learns_of_a_size_holds_for_no_other(function):
    fused = raido.fuse(function)
    for count in (6, 7, 4, 3, 1, 6):
        assert_same(fused(rows(count)), function(rows(count)))


def test_other_sizes_raise_numpys_errors():
    fused = raido.fuse(lambda x, at: (x[2] + x[at], x[3:].min()))
    fused(rows(9), np.array([0, 8]))
    for count, at, error in ((2, 0, IndexError), (3, 0, ValueError), (5, 5, IndexError)):
        with pytest.raises(error):
            fused(rows(count), np.array([at]))


def test_results_of_other_sizes_share_no_cells():
    def totals(x):
        total = x.sum(1)
        return total, total.copy(), x[1:]

    fused, x = raido.fuse(totals), rows(7)
    fused(rows(4))
    first, second, view = fused(x)
    assert not np.shares_memory(first, second) and not np.shares_memory(view, x) and fused.traces == 1


def test_a_size_that_recurs_gets_its_own_trace():
    fused = raido.fuse(lambda x: x * 2)
    for count in 5 * [*range(2, 200)]:
        fused(np.ones(count))
    assert fused.traces == 1
    for count in 70 * [500, 600]:
        fused(np.ones(count))
    assert fused.traces == 3


def longer(value):
    """The operands that have nine rows get eleven."""
    return value[[*range(9), 3, 1]] if np.shape(value)[:1] == (9,) else value


def outcome(function, args):
    try:
        return function(*args)
    except (TypeError, ValueError, IndexError, OverflowError) as error:
        return type(error)


def test_every_rule_is_right_for_a_second_size():
    values, scope = operands(), {"np": np, "__name__": "statements"}
    bodies = [f"return ({line})" for line in EXPRESSIONS.strip().splitlines()]
    for body in bodies + [f"{line}; return z" for line in STATEMENTS.strip().splitlines()]:
        exec(f"def function({', '.join(values)}): {body}", scope)
        fused, args = raido.fuse(scope["function"]), list(map(longer, values.values()))
        outcome(fused, values.values())
        assert_same(outcome(fused, args), outcome(raido.fuse(scope["function"]), args), body)


@pytest.mark.parametrize("seed", range(1000 if IS_FULL else 30))
def test_random_program_on_a_second_size(seed):
    function, x, source = random_program(seed)
    gradient = raido.grad(lambda x: sum(np.sin(part / 9).sum() for part in function(x)))
    for make in (lambda: raido.fuse(function), lambda: raido.fuse(lambda x: [gradient(x)])):
        fused = make()
        outcome(fused, [np.concatenate([x, x])])
        assert_same_bits(fused(x), make()(x), source)


def test_column_major_arguments_give_column_major_results():
    x = np.asfortranarray(rows(6))
    fused = raido.fuse(lambda x, y: (x * 2 + x[0] - x.mean(0), x + y, x.T + 1))
    results = fused(x, rows(6))
    assert_same(results, fused.__wrapped__(x, rows(6)))
    assert [result.flags.c_contiguous for result in results] == [False, True, True]
    assert results[0].flags.f_contiguous


@pytest.mark.parametrize("name", FOR_ANY_SIZE)
def test_column_major_arguments_of_any_size(name):
    function = FOR_ANY_SIZE[name]
    fused = raido.fuse(function)
    for count in (10, 3, 300):
        x = np.asfortranarray(rows(count))
        assert_same(fused(x), function(x), name)


def test_column_major_arguments_are_read_in_order():
    def by_axis(axis):
        def function(x):
            weights = np.exp(x - x.max(axis, keepdims=True))
            return weights / weights.sum(axis, keepdims=True), weights.sum(), np.diff(x, axis=axis).cumsum(axis)

        return raido.fuse(function)

    x = rows(90, 70)
    assert_same_bits([result.T for result in by_axis(0)(x.T)], by_axis(1)(x))
    assert by_axis(0).explain(x.T) == by_axis(1).explain(x)


@pytest.mark.parametrize("seed", range(1000 if IS_FULL else 30))
def test_random_program_on_a_column_major_argument(seed):
    function, x, source = random_program(seed)
    gradient = raido.grad(lambda x: sum(np.sin(part / 9).sum() for part in function(x)))
    both = raido.fuse(lambda x: [*function(x), gradient(x)])
    for ours, theirs in zip(both(np.asfortranarray(x)), both(np.ascontiguousarray(x)), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-7, err_msg=source, strict=True)


def test_arithmetic_on_numbers_is_repeated_only_when_they_change():
    fused, scale = raido.fuse(lambda x, scale: x * (scale * scale)), np.float64(1e200)
    with np.errstate(over="ignore"):
        fused(np.zeros(0), scale)
    with np.errstate(over="raise"):
        assert fused(np.zeros(0), scale).size == 0
    assert fused(np.zeros(0), scale / 1e199).size == 0 and fused(np.ones(1), np.float64(3)) == 9


def test_a_product_with_a_small_matrix_is_fused():
    rotated = raido.fuse(lambda points, rotation: points @ rotation + 1)
    assert "library call" not in rotated.explain(rows(1000, 3), rows(3, 3))
    assert "library call" in rotated.explain(rows(1000, 30), rows(30, 30))


def test_masked_arrays_are_imported_by_their_users(run_python):
    script = """
        import sys
        import numpy as np
        import raido
        raido.fuse(lambda x: np.asarray(x).mean())(np.ones(3))
        print("numpy.ma" in sys.modules, raido.fuse(lambda x: np.ma.masked_less(x, 1).sum())(np.arange(-3, 3)))
    """
    assert run_python(script) == "False 3"
