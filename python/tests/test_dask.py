"""Programs as the tasks of a cluster of worker processes on loopback."""

import os
import signal
import time

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster, wait
from numpy.testing import assert_array_equal

import raido

WORKERS = 3
MEMORY_LIMIT = 320 << 20
# The share of the limit that results may fill before they are spilled. Python itself takes a third of so small a
# worker, so under Dask's default of 0.6 even NumPy's results get it killed now and then.
SPILL_TARGET = 0.15

SOURCE = """
entry wave (xs: []f64) = map (\\x -> f64.sin x * f64.sqrt x) xs
entry smooth [n] [m] (a: [n][m]f64) =
  tabulate_2d n m (\\i j -> (a[i64.max 0 (i - 1), j] + a[i64.min (n - 1) (i + 1), j] + a[i, i64.max 0 (j - 1)]) / 3)
entry scramble (xs: []i64) = map (\\x -> let y = x * 6364136223846793005 in y ^ (y >> 29)) xs
entry at (xs: []f64) (i: i64) = xs[i]

module digest : { type t val of [n] : [n]i64 -> t val join : t -> t -> t val show : t -> (i64, i64) } = {
  type t = {count: i64, sum: i64}
  def of (xs: []i64) = {count = length xs, sum = i64.sum xs}
  def join (a: t) (b: t) = {count = a.count + b.count, sum = a.sum + b.sum}
  def show (a: t) = (a.count, a.sum)
}
entry digest_of (xs: []i64) = digest.of xs
entry join (a: digest.t) (b: digest.t) = digest.join a b
entry show (a: digest.t) = digest.show a
"""


@pytest.fixture(scope="module")
def program():
    return raido.compile(SOURCE)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """The workers' own, which starts cold."""
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="module")
def client(cache, tmp_path_factory):
    with dask.config.set({"distributed.worker.memory.target": SPILL_TARGET}), pytest.MonkeyPatch.context() as patch:
        # Dask leaves its workers' variables in this process too.
        for name in dask.config.get("distributed.nanny.pre-spawn-environ"):
            patch.setenv(name, "")
            patch.delenv(name)
        patch.delenv("RAIDO_THREADS", raising=False)
        cluster = LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            memory_limit=MEMORY_LIMIT,
            local_directory=tmp_path_factory.mktemp("spill"),
            env={"RAIDO_CACHE": str(cache)},
        )
        with cluster, Client(cluster) as client:
            yield client


def tree(join, parts):
    while len(parts) > 1:
        pairs = (parts[at : at + 2] for at in range(0, len(parts), 2))
        parts = [dask.delayed(join)(*pair) if len(pair) == 2 else pair[0] for pair in pairs]
    return parts[0]


def test_workers_share_a_cold_cache(client, program, cache):
    assert not list(cache.rglob("*.raido"))
    workers = 2 * list(client.nthreads())
    calls = [client.submit(program.at, [1.0, 2.0], 1, workers=[worker], pure=False) for worker in workers]
    assert client.gather(calls) == [2] * len(workers)
    assert len(list(cache.rglob("*.raido"))) == 1


def test_each_task_has_one_thread(client):
    assert list(client.run(raido.get_num_threads).values()) == [1] * WORKERS


def test_map_blocks(client, program):
    xs = np.arange(100_000.0)
    assert_array_equal(da.from_array(xs, chunks=7000).map_blocks(program.wave).compute(), program.wave(xs), strict=True)


def test_a_fused_function(client):
    bell = raido.fuse(lambda x: np.exp(-x * x) / 2)
    xs = np.linspace(-3, 3, 10_000)
    assert_array_equal(da.from_array(xs, chunks=3000).map_blocks(bell).compute(), bell(xs), strict=True)


def test_map_overlap(client, program):
    field = np.random.default_rng(1).random((200, 300))
    smoothed = da.from_array(field, chunks=(64, 100)).map_overlap(program.smooth, depth=1, boundary="none")
    assert_array_equal(smoothed.compute(), program.smooth(field), strict=True)


def test_a_tree_of_opaque_values(client, program):
    parts = [dask.delayed(program.digest_of)(block) for block in da.arange(1000, chunks=90).to_delayed()]
    assert program.show(tree(program.join, parts).compute()) == (1000, 499_500)


def test_a_failure_reaches_the_client(client, program):
    with pytest.raises(raido.ProgramError, match="out of bounds"):
        client.submit(program.at, [1.0], 1).result()


@pytest.mark.parametrize("is_killed", [False, True])
def test_an_array_larger_than_the_workers_memory(client, program, is_killed):
    chunk, chunks = 1 << 20, 160
    assert 8 * chunk * chunks > WORKERS * MEMORY_LIMIT
    expected = program.digest_of([])
    for first in range(0, chunk * chunks, 4 * chunk):
        expected = program.join(expected, program.digest_of(program.scramble(np.arange(first, first + 4 * chunk))))

    client.wait_for_workers(WORKERS)
    processes = client.run(os.getpid)
    scrambled = da.arange(chunk * chunks, chunks=chunk).map_blocks(program.scramble)
    if not is_killed:
        # The whole of it then exists at once, mostly on disk.
        scrambled = scrambled.persist()
        wait(scrambled)
    parts = client.compute([dask.delayed(program.digest_of)(block) for block in scrambled.to_delayed()])
    if is_killed:
        while not (done := [part for part in parts if part.done()]):
            time.sleep(0.01)
        # The worker that holds a result, so that finished work is lost as well as running work.
        [victim] = client.who_has(done[:1])[done[0].key]
        os.kill(processes[victim], signal.SIGKILL)
        assert not all(part.done() for part in parts)
    assert program.show(tree(program.join, parts).compute()) == program.show(expected)
    assert (set(processes) <= set(client.nthreads())) != is_killed
