"""The workloads for numexpr, which leaves reductions to NumPy because its own run on one thread."""

from typing import Any

import formulas
import numexpr
import numpy as np

FLOAT32 = {"half": 0.5, "cubic": 0.044715, "scale": formulas.SQRT_2_OVER_PI, "rate": 0.2}
CONSTANTS = {name: np.float32(value) for name, value in FLOAT32.items()} | vars(formulas)


def evaluate(source: str, out: Any = None, **operands: Any) -> Any:
    return numexpr.evaluate(source, operands, CONSTANTS, out=out)


def chain(a: Any, b: Any, c: Any) -> Any:
    return evaluate("2.5 * a + b * c - a * a", a=a, b=b, c=c)


def gelu(x: Any) -> Any:
    return evaluate("half * x * (1 + tanh(scale * (x + cubic * x * x * x)))", x=x)


def haversine(a: Any, b: Any, c: Any, d: Any) -> Any:
    source = "12742.0 * arcsin(sqrt(sin((c - a) / 2) ** 2 + cos(a) * cos(c) * sin((d - b) / 2) ** 2))"
    return evaluate(source, a=a, b=b, c=c, d=d)


def normal(d: Any) -> Any:
    k = evaluate("1 / (1 + 0.2316419 * abs(d))", d=d)
    tail = "NORMAL_PEAK * exp(-0.5 * d * d) * k * (A1 + k * (A2 + k * (A3 + k * (A4 + k * A5))))"
    return evaluate(f"where(d > 0, 1, 0) + where(d > 0, -1, 1) * {tail}", k, d=d, k=k)


def black_scholes(s: Any, k: Any, t: Any) -> Any:
    d = evaluate("(log(s / k) + (RATE + 0.5 * VOLATILITY**2) * t) / (VOLATILITY * sqrt(t))", s=s, k=k, t=t)
    first, second = normal(d), normal(evaluate("d - VOLATILITY * sqrt(t)", d=d, t=t))
    discounted = evaluate("k * exp(-RATE * t)", d, k=k, t=t)
    call = evaluate("s * a - d * b", first, s=s, a=first, d=discounted, b=second)
    return call, evaluate("c - s + d", second, c=call, s=s, d=discounted)


def softmax(x: Any) -> Any:
    weights = evaluate("exp(x - m)", x=x, m=x.max(axis=1, keepdims=True))
    return evaluate("w / s", weights, w=weights, s=weights.sum(axis=1, keepdims=True))


def layer_norm(x: Any, gain: Any, bias: Any) -> Any:
    centred = evaluate("x - m", x=x, m=x.mean(axis=1, keepdims=True))
    scale = 1 / np.sqrt(np.vecdot(centred, centred)[:, None] / x.shape[1] + 1e-5)
    return evaluate("c * s * g + b", centred, c=centred, s=scale, g=gain, b=bias)


def neighbours(u: Any) -> dict[str, Any]:
    """The nine views of a stencil, named `a` to `i` in row-major order."""
    cuts = (slice(None, -2), slice(1, -1), slice(2, None))
    return dict(zip("abcdefghi", (u[rows, columns] for rows in cuts for columns in cuts), strict=True))


def heat(u: Any) -> Any:
    out = np.empty_like(u)
    out[[0, -1]], out[:, [0, -1]] = u[[0, -1]], u[:, [0, -1]]
    evaluate("e + rate * (h + b + f + d - 4 * e)", out[1:-1, 1:-1], **neighbours(u))
    return out


def sobel(p: Any) -> Any:
    source = "sqrt((c + 2 * f + i - a - 2 * d - g) ** 2 + (g + 2 * h + i - a - 2 * b - c) ** 2)"
    return evaluate(source, **neighbours(p))


def squared_distances(a: Any, b: Any, wrapper: str = "") -> Any:
    axes = range(a.shape[1])
    operands = {f"a{k}": a[:, k, None].copy() for k in axes} | {f"b{k}": b[:, k].copy() for k in axes}
    return evaluate(f"{wrapper}({' + '.join(f'(a{k} - b{k}) ** 2' for k in axes)})", **operands)


def distances(a: Any, b: Any) -> Any:
    return squared_distances(a, b, "sqrt")


def nearest_centre(points: Any, centres: Any) -> Any:
    return squared_distances(centres, points).argmin(axis=0)


def masked_moments(data: Any, mask: Any) -> Any:
    count, cells = (~mask).sum(axis=1), evaluate("where(m, 0, x)", x=data, m=mask)
    mean = cells.sum(axis=1) / count
    squares = evaluate("where(m, 0, (x - c) ** 2)", cells, x=data, m=mask, c=mean[:, None])
    return mean, np.sqrt(squares.sum(axis=1) / count)


def logistic_gradient(weights: Any, x: Any, signs: Any) -> Any:
    return evaluate("-s / (1 + exp(s * z))", s=signs, z=x @ weights) @ x / len(x)


def rosenbrock_gradient(x: Any) -> Any:
    out = np.empty_like(x)
    evaluate("200 * (b - a**2) - 400 * b * (c - b**2) - 2 * (1 - b)", out[1:-1], a=x[:-2], b=x[1:-1], c=x[2:])
    out[0], out[-1] = -400 * x[0] * (x[1] - x[0] ** 2) - 2 * (1 - x[0]), 200 * (x[-1] - x[-2] ** 2)
    return out
