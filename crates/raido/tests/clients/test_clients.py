"""Futhark's Python packages drive a server and exchange values with the command that `RAIDO` names."""

import io
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import futhark_data
import futhark_server
import numpy as np

# The text format of futhark-data calls this function, which NumPy 2 has under another name.
vars(np).setdefault("product", np.prod)

PROGRAM = """
type~ moments = {count: i64, sums: []f64}
entry gather [n] (rows: [n][]f64) : moments = {count = n, sums = map f64.sum (transpose rows)}
entry mean (m: moments) (at: i64) = m.sums[at] / f64.i64 m.count * f64.i64 (#[param(scale)] 1)
"""

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "float32", "float64"]


def raido(*arguments: str, given: bytes = b"") -> bytes:
    return subprocess.run([os.environ["RAIDO"], *arguments], input=given, stdout=subprocess.PIPE, check=True).stdout


class Clients(unittest.TestCase):
    def test_futhark_server_keeps_opaque_values_and_survives_a_failure(self) -> None:
        for backend in ["c", "multicore"]:
            with self.subTest(backend), tempfile.TemporaryDirectory() as folder:
                source = Path(folder) / "moments.fut"
                source.write_text(PROGRAM)
                raido(backend, "--server", str(source))
                with futhark_server.Server(source.with_suffix("")) as server:
                    self.drive(server)

    def drive(self, server: futhark_server.Server) -> None:
        self.assertEqual(server.cmd_inputs("mean"), ["moments", "i64"])
        self.assertEqual(server.cmd_fields("moments"), ["count i64", "sums []f64"])
        server.put_value("rows", np.array([[1.0, 2.0], [3.0, 6.0]]))
        server.cmd_call("gather", "gathered", "rows")
        server.cmd_project("sums", "gathered", "sums")
        self.assertEqual(server.get_value("sums").tolist(), [4.0, 8.0])
        server.put_value_bytes(server.get_value_bytes("gathered"), ("restored", "moments"))
        server.put_value("beyond", np.int64(2))
        with self.assertRaisesRegex(futhark_server.Failure, "out of bounds"):
            server.cmd_call("mean", "result", "restored", "beyond")
        server.put_value("at", np.int64(1))
        server.cmd_set_tuning_param("scale", "10")
        server.cmd_call("mean", "result", "restored", "at")
        self.assertEqual(server.get_value("result"), 40.0)

    def test_futhark_data_reads_what_raido_writes_and_the_other_way(self) -> None:
        values = [np.array([[np.iinfo(ty).min, 0], [7, np.iinfo(ty).max]], ty) for ty in INTEGERS]
        # futhark-data reads no infinity or NaN as text, not even its own.
        values += [np.array([0.1, -2.5, 1e-4, 6e4], ty) for ty in FLOATS]
        values += [np.array([[[True, False]]]), np.int32(3), np.zeros((0, 2), "float32")]
        for value in values:
            theirs = {"binary": futhark_data.dumpb(value), "text": futhark_data.dumps(value).encode()}
            for form, ours in [("binary", "--binary"), ("binary", "--text"), ("text", "--binary")]:
                with self.subTest(value=value, form=form, ours=ours):
                    [back] = futhark_data.load(io.BytesIO(raido("dataset", ours, given=theirs[form])))
                    np.testing.assert_array_equal(back, value, strict=True)


if __name__ == "__main__":
    unittest.main()
