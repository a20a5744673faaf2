"""Deep recursion, lack of memory and repeated calls leave the interpreter as it was."""

import os

CALLS = 1_000_000 if os.environ.get("RAIDO_TEST_FULL") == "1" else 10_000


def test_too_deep_and_too_large_are_exceptions_on_a_small_stack(run_python):
    printed = run_python('''
        import resource, threading
        import raido

        program = raido.compile("""
            def depth (n: i64) : i64 = if n <= 0 then 1 else depth (n + 1) * depth (n + 2)
            entry deep (n: i64) = depth n
            entry square (n: i64) = tabulate_2d n n (+)
        """)
        raido.set_num_threads(2)

        def attempt():
            for entry, small, large in [(program.deep, 0, 1), (program.square, 2, 2**16), (program.square, 2, 2**40)]:
                # Calls that have been quick are made on this thread.
                for _ in range(100):
                    entry(small)
                try:
                    entry(large)
                except Exception as error:
                    print("too deep" in str(error), "Out of memory" in str(error))

        resource.setrlimit(resource.RLIMIT_AS, (16 << 30, 16 << 30))
        threading.stack_size(256 << 10)
        thread = threading.Thread(target=attempt)
        thread.start()
        thread.join()
    ''')
    assert printed.splitlines() == ["True False", "False True", "False True"]


def test_calls_leak_nothing(run_python):
    script = f"""
        import contextlib, sys
        import numpy as np, psutil
        import raido

        program = raido.compile("def main (xs: []f64) (i: i64) = (map (+ xs[i]) xs, i)")
        scale = raido.fuse(lambda x, by: (x * by).sum())
        xs = np.zeros(8)

        def holdings(calls):
            for call in range(calls):
                program.main(xs, 1)
                scale(xs[: 2 + call % 5], float(call))
                for wrong in (-1, "text"):
                    with contextlib.suppress(Exception):
                        program.main(xs, wrong)
            process = psutil.Process()
            return np.array([process.memory_info().rss >> 10, sys.getallocatedblocks(), sys.getrefcount(xs)])

        before = holdings({CALLS // 2})
        print(*holdings({CALLS}) - before)
    """
    # A million rounds take an unoptimised build several minutes.
    printed = run_python(script, seconds=3600)
    kilobytes, blocks, references = map(int, printed.split())
    assert kilobytes < 8000 and blocks < 1000 and references == 0, printed
