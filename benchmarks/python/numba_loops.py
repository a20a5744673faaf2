"""The workloads as Numba loops: parallel, without temporaries, and free to regroup floats so that sums vectorise."""

import math
from typing import Any

import numpy as np
from formulas import A1, A2, A3, A4, A5, NORMAL_PEAK, RATE, SQRT_2_OVER_PI, VOLATILITY
from numba import float32, njit, prange

parallel = njit(parallel=True, fastmath=True, error_model="numpy", cache=True)
serial = njit(fastmath=True, error_model="numpy", cache=True)


@parallel
def chain(a: Any, b: Any, c: Any) -> Any:
    out = np.empty_like(a)
    for i in prange(len(a)):
        out[i] = 2.5 * a[i] + b[i] * c[i] - a[i] * a[i]
    return out


@parallel
def gelu(x: Any) -> Any:
    out = np.empty_like(x)
    for i in prange(len(x)):
        inner = float32(SQRT_2_OVER_PI) * (x[i] + float32(0.044715) * x[i] * x[i] * x[i])
        out[i] = float32(0.5) * x[i] * (float32(1) + math.tanh(inner))
    return out


@parallel
def haversine(lat1: Any, lon1: Any, lat2: Any, lon2: Any) -> Any:
    out = np.empty_like(lat1)
    for i in prange(len(out)):
        across = math.cos(lat1[i]) * math.cos(lat2[i]) * math.sin((lon2[i] - lon1[i]) / 2) ** 2
        out[i] = 12742.0 * math.asin(math.sqrt(math.sin((lat2[i] - lat1[i]) / 2) ** 2 + across))
    return out


@serial
def normal(d: float) -> float:
    k = 1 / (1 + 0.2316419 * abs(d))
    tail = NORMAL_PEAK * math.exp(-0.5 * d * d) * k * (A1 + k * (A2 + k * (A3 + k * (A4 + k * A5))))
    return 1 - tail if d > 0 else tail


@parallel
def black_scholes(spot: Any, strike: Any, years: Any) -> Any:
    call, put = np.empty_like(spot), np.empty_like(spot)
    for i in prange(len(spot)):
        spread = VOLATILITY * math.sqrt(years[i])
        d1 = (math.log(spot[i] / strike[i]) + (RATE + 0.5 * VOLATILITY**2) * years[i]) / spread
        discounted = strike[i] * math.exp(-RATE * years[i])
        call[i] = spot[i] * normal(d1) - discounted * normal(d1 - spread)
        put[i] = call[i] - spot[i] + discounted
    return call, put


@parallel
def softmax(x: Any) -> Any:
    out = np.empty_like(x)
    for i in prange(len(x)):
        greatest, total = x[i, 0], float32(0)
        for j in range(x.shape[1]):
            greatest = max(greatest, x[i, j])
        for j in range(x.shape[1]):
            out[i, j] = math.exp(x[i, j] - greatest)
            total += out[i, j]
        for j in range(x.shape[1]):
            out[i, j] /= total
    return out


@parallel
def layer_norm(x: Any, gain: Any, bias: Any) -> Any:
    out, width = np.empty_like(x), x.shape[1]
    for i in prange(len(x)):
        total, squares = float32(0), float32(0)
        for j in range(width):
            total += x[i, j]
        mean = total / float32(width)
        for j in range(width):
            squares += (x[i, j] - mean) * (x[i, j] - mean)
        scale = float32(1) / math.sqrt(squares / float32(width) + float32(1e-5))
        for j in range(width):
            out[i, j] = (x[i, j] - mean) * scale * gain[j] + bias[j]
    return out


@parallel
def heat(u: Any) -> Any:
    out = np.empty_like(u)
    out[0], out[-1] = u[0], u[-1]
    for i in prange(1, len(u) - 1):
        above, row, below, new = u[i - 1], u[i], u[i + 1], out[i]
        new[0], new[-1] = row[0], row[-1]
        # Indices that cannot be negative let the loop vectorise.
        for j in range(len(row) - 2):
            change = below[j + 1] + above[j + 1] + row[j + 2] + row[j] - float32(4) * row[j + 1]
            new[j + 1] = row[j + 1] + float32(0.2) * change
    return out


@parallel
def sobel(p: Any) -> Any:
    out, two = np.empty((len(p) - 2, p.shape[1] - 2), p.dtype), float32(2)
    for i in prange(len(out)):
        a, b, c = p[i], p[i + 1], p[i + 2]
        for j in range(out.shape[1]):
            across = a[j + 2] + two * b[j + 2] + c[j + 2] - a[j] - two * b[j] - c[j]
            down = c[j] + two * c[j + 1] + c[j + 2] - a[j] - two * a[j + 1] - a[j + 2]
            out[i, j] = math.sqrt(across * across + down * down)
    return out


@parallel
def distances(a: Any, b: Any) -> Any:
    out, axes = np.empty((len(a), len(b))), b.T.copy()
    for i in prange(len(a)):
        x, y, z = a[i, 0], a[i, 1], a[i, 2]
        for j in range(len(b)):
            out[i, j] = math.sqrt((x - axes[0, j]) ** 2 + (y - axes[1, j]) ** 2 + (z - axes[2, j]) ** 2)
    return out


@parallel
def nearest_centre(points: Any, centres: Any) -> Any:
    out = np.empty(len(points), np.int64)
    for i in prange(len(points)):
        best, least = 0, 1e300
        for k in range(len(centres)):
            distance = 0.0
            for j in range(points.shape[1]):
                distance += (points[i, j] - centres[k, j]) ** 2
            if distance < least:
                best, least = k, distance
        out[i] = best
    return out


@parallel
def masked_moments(data: Any, mask: Any) -> Any:
    means, deviations = np.empty(len(data)), np.empty(len(data))
    for i in prange(len(data)):
        total, count, squares = 0.0, 0, 0.0
        for j in range(data.shape[1]):
            cell = data[i, j]
            total += 0.0 if mask[i, j] else cell
            count += not mask[i, j]
        mean = total / count
        for j in range(data.shape[1]):
            square = (data[i, j] - mean) ** 2
            squares += 0.0 if mask[i, j] else square
        means[i], deviations[i] = mean, math.sqrt(squares / count)
    return means, deviations


@parallel
def logistic_gradient(weights: Any, x: Any, signs: Any) -> Any:
    blocks = 64
    partial = np.zeros((blocks, len(weights)))
    for block in prange(blocks):
        for i in range(block * len(x) // blocks, (block + 1) * len(x) // blocks):
            score = 0.0
            for j in range(len(weights)):
                score += x[i, j] * weights[j]
            slope = -signs[i] / (1 + math.exp(signs[i] * score))
            for j in range(len(weights)):
                partial[block, j] += slope * x[i, j]
    return partial.sum(axis=0) / len(x)


@parallel
def rosenbrock_gradient(x: Any) -> Any:
    out = np.empty_like(x)
    before, here, after = x[:-2], x[1:-1], x[2:]
    for i in prange(len(here)):
        out[i + 1] = 200 * (here[i] - before[i] ** 2) - 400 * here[i] * (after[i] - here[i] ** 2) - 2 * (1 - here[i])
    out[0], out[-1] = -400 * x[0] * (x[1] - x[0] ** 2) - 2 * (1 - x[0]), 200 * (x[-1] - x[-2] ** 2)
    return out


def on_one_thread(loop: Any) -> Any:
    """For small arrays. It is not cached, since the cache would mistake it for the parallel one."""
    return njit(fastmath=True, error_model="numpy")(loop.py_func)
