"""Fused functions on every device that is here, and DLPack."""

import os
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import raido

X = np.linspace(-1, 1, 48 * 50).reshape(48, 50)


class Foreign:
    """An array of another library's, which has only DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@pytest.fixture(params=["opencl", "cuda"])
def device(request):
    try:
        return raido.to_device(X, request.param).device
    except raido.DeviceError as error:
        if os.environ.get(f"RAIDO_TEST_{request.param.upper()}") == "1":
            raise
        pytest.skip(str(error))


def test_dlpack_on_the_host():
    assert np.shares_memory(raido.from_dlpack(Foreign(X)), X)
    function = raido.fuse(lambda x: x.sum(0))
    for x in (X, X + 1, X.T):
        assert_allclose(np.from_dlpack(function(Foreign(x))), x.sum(0), atol=1e-12)


def test_a_device_that_does_not_exist():
    with pytest.raises(ValueError, match="`tpu` is no device"):
        raido.fuse(np.exp, device="tpu")(X)


def test_results_stay_on_the_device(device):
    def attention(x, scale):
        weights = np.exp(x @ x.T * scale)
        return np.pad(weights / weights.sum(1, keepdims=True), 1)

    weights = raido.fuse(attention, device=device)(X[::-1], 0.1)
    assert (weights.device, weights.shape, weights.dtype) == (device, (50, 50), np.float64)
    assert_allclose(weights, attention(X[::-1], 0.1))
    gradient = raido.grad(lambda w: (w[1:] ** 2).sum())(weights)
    assert gradient.device == device
    assert_allclose(np.asarray(gradient)[1:], 2 * np.asarray(weights)[1:])
    assert_array_equal(raido.fuse(lambda w: w > 0, device="cpu")(weights), np.asarray(weights) > 0, strict=True)


def test_masked_results_come_to_the_host(device):
    cells = np.ma.masked_less(X, 0)
    means = raido.fuse(lambda m: m.mean(1), device=device)(cells)
    assert_allclose(means.filled(9), cells.mean(1).filled(9))


def test_dlpack_on_a_device(device):
    array = raido.to_device(X.astype(np.float32), device)
    assert array.__dlpack_device__()[0] == (2 if device.startswith("cuda") else 4)
    for copy in (raido.from_dlpack(Foreign(array)), pickle.loads(pickle.dumps(array))):
        assert copy.device == device
        assert_array_equal(copy, X.astype(np.float32))
    assert_array_equal(np.from_dlpack(array, device="cpu"), array)
    assert float(raido.fuse(np.max)(Foreign(array))) == 1
    with pytest.raises(BufferError):
        array.__dlpack__(dl_device=(1, 0), copy=False)
