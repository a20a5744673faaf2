"""Repeated calls, failing ones too, leave a server and a C program no larger. `RAIDO` names the command."""

import os
import re
import subprocess
import tempfile
import threading
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
RAIDO = os.path.abspath(os.environ["RAIDO"])
CALLS = 1_000_000 if os.environ.get("RAIDO_TEST_FULL") == "1" else 20_000
SETTLING_CALLS = 2000

# Less than the smallest allocation for each call, even in the shorter run.
SLACK_KILOBYTES = 250

PROGRAM = "entry pick (xs: []f64) (i: i64) = {scaled = map (* xs[i]) xs, at = i}"

# Two calls, of which the second fails.
ROUND = b"""call pick picked xs inside
project scaled picked scaled
call pick never scaled outside
free picked scaled
"""


def kilobytes(status: str) -> int:
    [found] = re.findall(r"RssAnon:\s*(\d+)", status)
    return int(found)


class Leaks(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def output(self, *command: str | Path) -> str:
        return subprocess.check_output(command, cwd=self.folder, text=True)

    def test_a_server(self) -> None:
        (self.folder / "pick.fut").write_text(PROGRAM)
        (self.folder / "values").write_text("[0.5, 1.5] 1i64 2i64")
        self.output(RAIDO, "multicore", "--server", "pick.fut")
        server = subprocess.Popen("./pick", cwd=self.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.enterContext(server)

        def size_after(commands: bytes, failures: int) -> int:
            assert server.stdin and server.stdout
            pipe = server.stdin
            threading.Thread(target=lambda: (pipe.write(commands), pipe.flush())).start()
            for _ in range(commands.count(b"\n")):
                while (line := server.stdout.readline()) != b"%%% OK\n":
                    self.assertTrue(line, "the server has ended")
                    failures -= line == b"%%% FAILURE\n"
            self.assertEqual(failures, 0)
            return kilobytes(Path(f"/proc/{server.pid}/status").read_text())

        assert server.stdout
        self.assertEqual(server.stdout.readline(), b"%%% OK\n")
        size_after(b"restore values xs []f64 inside i64 outside i64\n", 0)
        before, after = (size_after(ROUND * (calls // 2), calls // 2) for calls in [SETTLING_CALLS, CALLS])
        self.assertLess(after - before, SLACK_KILOBYTES)

    def test_a_c_library(self) -> None:
        self.output(RAIDO, "multicore", "--library", HERE / "whole_api.fut", "-o", "whole_api")
        self.output("gcc", "-I.", HERE / "many_calls.c", "whole_api.c", "-lm", "-pthread", "-o", "client")
        before, after = (kilobytes(self.output("./client", str(calls))) for calls in [SETTLING_CALLS, CALLS])
        self.assertLess(after - before, SLACK_KILOBYTES)


if __name__ == "__main__":
    unittest.main()
