"""The workloads as people write them for NumPy. Raido runs these very functions, and JAX all that write no array.

Each takes the array module first.
"""

import math
from typing import Any

SQRT_2_OVER_PI = math.sqrt(2 / math.pi)
RATE, VOLATILITY = 0.02, 0.3
#: The polynomial of Abramowitz and Stegun's 26.2.17, for the normal distribution function. NumPy has no `erf`.
A1, A2, A3, A4, A5 = 0.31938153, -0.356563782, 1.781477937, -1.821255978, 1.330274429
NORMAL_PEAK = 1 / math.sqrt(2 * math.pi)


def chain(xp: Any, a: Any, b: Any, c: Any) -> Any:
    return 2.5 * a + b * c - a * a


def gelu(xp: Any, x: Any) -> Any:
    return 0.5 * x * (1 + xp.tanh(SQRT_2_OVER_PI * (x + 0.044715 * x * x * x)))


def haversine(xp: Any, lat1: Any, lon1: Any, lat2: Any, lon2: Any) -> Any:
    h = xp.sin((lat2 - lat1) / 2) ** 2 + xp.cos(lat1) * xp.cos(lat2) * xp.sin((lon2 - lon1) / 2) ** 2
    return 12742.0 * xp.arcsin(xp.sqrt(h))


def normal(xp: Any, d: Any) -> Any:
    k = 1 / (1 + 0.2316419 * abs(d))
    tail = NORMAL_PEAK * xp.exp(-0.5 * d * d) * k * (A1 + k * (A2 + k * (A3 + k * (A4 + k * A5))))
    return xp.where(d > 0, 1 - tail, tail)


def black_scholes(xp: Any, spot: Any, strike: Any, years: Any) -> Any:
    spread = VOLATILITY * xp.sqrt(years)
    d1 = (xp.log(spot / strike) + (RATE + 0.5 * VOLATILITY**2) * years) / spread
    discounted = strike * xp.exp(-RATE * years)
    call = spot * normal(xp, d1) - discounted * normal(xp, d1 - spread)
    return call, call - spot + discounted


def softmax(xp: Any, x: Any) -> Any:
    weights = xp.exp(x - x.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def layer_norm(xp: Any, x: Any, gain: Any, bias: Any) -> Any:
    centred = x - x.mean(axis=1, keepdims=True)
    return centred * (1 / xp.sqrt((centred * centred).mean(axis=1, keepdims=True) + 1e-5)) * gain + bias


def diffused(u: Any) -> Any:
    return u[1:-1, 1:-1] + 0.2 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1])


def heat(xp: Any, u: Any) -> Any:
    result = u.copy()
    result[1:-1, 1:-1] = diffused(u)
    return result


def sobel(xp: Any, p: Any) -> Any:
    across = p[:-2, 2:] + 2 * p[1:-1, 2:] + p[2:, 2:] - p[:-2, :-2] - 2 * p[1:-1, :-2] - p[2:, :-2]
    down = p[2:, :-2] + 2 * p[2:, 1:-1] + p[2:, 2:] - p[:-2, :-2] - 2 * p[:-2, 1:-1] - p[:-2, 2:]
    return xp.sqrt(across * across + down * down)


def distances(xp: Any, a: Any, b: Any) -> Any:
    return xp.sqrt(((a[:, None] - b[None]) ** 2).sum(axis=2))


def nearest_centre(xp: Any, points: Any, centres: Any) -> Any:
    return ((points[:, None] - centres[None]) ** 2).sum(axis=2).argmin(axis=1)


def masked_moments(xp: Any, cells: Any) -> Any:
    return cells.mean(axis=1).filled(0), cells.std(axis=1).filled(0)


def moments_where(xp: Any, data: Any, mask: Any) -> Any:
    """The same without `numpy.ma`, which is quicker in NumPy and the only way in JAX."""
    count = (~mask).sum(axis=1)
    mean = xp.where(mask, 0, data).sum(axis=1) / count
    return mean, xp.sqrt((xp.where(mask, 0, data - mean[:, None]) ** 2).sum(axis=1) / count)


def logistic_loss(xp: Any, weights: Any, x: Any, signs: Any) -> Any:
    return xp.log1p(xp.exp(-signs * (x @ weights))).mean()


def logistic_gradient(xp: Any, weights: Any, x: Any, signs: Any) -> Any:
    return (-signs / (1 + xp.exp(signs * (x @ weights)))) @ x / len(x)


def rosenbrock(xp: Any, x: Any) -> Any:
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def rosenbrock_gradient(xp: Any, x: Any) -> Any:
    gap, gradient = x[1:] - x[:-1] ** 2, xp.zeros_like(x)
    gradient[:-1] = -400 * x[:-1] * gap - 2 * (1 - x[:-1])
    gradient[1:] += 200 * gap
    return gradient
