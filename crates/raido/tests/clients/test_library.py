"""C, C++ and futhark-ffi use the libraries that the command which `RAIDO` names writes."""

import importlib
import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import futhark_data
import futhark_ffi
import numpy as np

HERE = Path(__file__).resolve().parent
RAIDO = os.path.abspath(os.environ["RAIDO"])
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]

# Each line has other bits if operations are fused or regrouped, or subnormals flushed.
SENSITIVE = """
def weights = [0.3f32, 1.7, -2.9]
def main (xs: []f32) =
  let fusable = map2 (\\a b -> a * b + weights[i64.f32 (f32.abs a) % 3]) xs (reverse xs)
  let subnormal = map (\\x -> x * 1e-30 * 1e-10) xs
  let serial = loop s = 0f32 for x in take 100 xs do s * 0.7 + f32.lgamma x
  in fusable ++ subnormal ++ map f32.sin xs ++ scan (+) 0 xs ++ [f32.sum fusable, serial]
"""

CELLS = np.random.default_rng(1).normal(size=100_000).astype("float32")


class Workshop(unittest.TestCase):
    """Each test has a folder in which to write libraries and build their clients."""

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def attempt(self, *command: str | Path, given: bytes = b"", **variables: str) -> subprocess.CompletedProcess[bytes]:
        environment = {name: value for name, value in os.environ.items() if name != "RAIDO_TARGET"} | variables
        return subprocess.run(command, input=given, capture_output=True, cwd=self.folder, env=environment, check=False)

    def output(self, *command: str | Path, given: bytes = b"", **variables: str) -> bytes:
        ended = self.attempt(*command, given=given, **variables)
        self.assertEqual(ended.returncode, 0, ended.stderr.decode())
        return ended.stdout

    def write_whole_api(self, backend: str) -> None:
        self.output(RAIDO, backend, "--library", HERE / "whole_api.fut", "-o", "whole_api")

    def write_program(self, text: str, target: str = "") -> None:
        (self.folder / "program.fut").write_text(text)
        self.output(RAIDO, "multicore", "--library", "program.fut", RAIDO_TARGET=target)

    def build_printer(self, compiler: str, *flags: str) -> None:
        self.output(compiler, *flags, *STRICT, "-I.", HERE / "print_bits.c", "program.c", "-lm", "-o", "printer")


class Libraries(Workshop):
    def test_the_whole_api_is_clean_under_valgrind(self) -> None:
        for backend, compiler in [("multicore", ["gcc"]), ("c", ["clang", "-O2"])]:
            with self.subTest(backend):
                self.write_whole_api(backend)
                sources: list[str | Path] = ["whole_api.c", HERE / "use_whole_api.c"]
                self.output(*compiler, "-std=c99", *STRICT, "-I.", *sources, "-lm", "-pthread", "-o", "client")
                self.output("./client")
                leaks = ["--leak-check=full", "--errors-for-leak-kinds=all"]
                self.output("valgrind", "--quiet", "--error-exitcode=1", *leaks, "./client")

    def test_any_flags_and_any_target_give_the_executables_bits(self) -> None:
        self.write_program(SENSITIVE)
        [expected] = futhark_data.loadb(self.output(RAIDO, "run", "-b", "program.fut", given=futhark_data.dumpb(CELLS)))
        fusing = ["-O3", "-march=native", "-ffp-contract=fast", "-funsafe-math-optimizations"]
        for compiler, *flags in [["gcc", "-std=c99"], ["gcc", "-Ofast", *fusing[1:]], ["clang"], ["clang", *fusing]]:
            self.build_printer(compiler, *flags)
            for target in [""] if "-march=native" in flags else ["", "portable"]:
                with self.subTest(compiler=compiler, flags=flags, target=target):
                    found = self.output("./printer", given=CELLS.tobytes(), RAIDO_TARGET=target, RAIDO_THREADS="3")
                    np.testing.assert_array_equal(np.frombuffer(found, "uint32"), expected.view("uint32"))

    @unittest.skipUnless(os.uname().machine == "x86_64", "this is not x86-64")
    def test_gcc_optimises_the_vectors_without_being_asked(self) -> None:
        self.write_program("def main (xs: []f32) = map (* 2) xs", "avx2")
        words = set(re.findall(r"[a-z]+", self.output("gcc", "-std=c99", "-S", "-o", "-", "program.c").decode()))
        # It clears the upper halves of the registers only where it optimises.
        self.assertEqual(words & {"vzeroupper", "ymm", "zmm"}, {"vzeroupper", "ymm"})

    def test_errors_are_the_executables_and_reach_cpp(self) -> None:
        self.write_program("def main (xs: []f32) = map (\\x -> xs[i64.f32 x]) xs", "portable")
        self.output("gcc", "-c", "program.c")
        self.output("clang++", *STRICT, "-I.", "program.o", "-x", "c++", HERE / "print_bits.c", "-o", "printer")
        ours = self.attempt("./printer", given=CELLS.tobytes())
        executables = self.attempt(RAIDO, "run", "program.fut", given=futhark_data.dumpb(CELLS))
        self.assertEqual((ours.returncode, ours.stderr), (2, executables.stderr))
        for variable, value in [("RAIDO_TARGET", "avx2"), ("RAIDO_THREADS", "many")]:
            errors = self.attempt("env", f"{variable}={value}", "./printer").stderr.decode()
            self.assertIn(f"No context. Error: {variable} is `{value}`", errors)

    def test_a_failing_constant_fails_the_context(self) -> None:
        self.write_program("def rows = map (\\i -> [1f32, 2][i]) (iota 3)\ndef main (xs: []f32) = xs ++ rows")
        self.build_printer("clang")
        self.assertIn(b"No context. Error: Index [2] out of bounds", self.attempt("./printer").stderr)

    def test_the_manifest_names_what_the_library_defines_and_nothing_else_is_visible(self) -> None:
        self.write_whole_api("c")
        self.output("clang", "-c", "whole_api.c")
        listing = self.output("nm", "--defined-only", "--extern-only", "--format=just-symbols", "whole_api.o")
        defined = set(listing.decode().split())
        self.assertEqual(defined, set(re.findall(r"(futhark_\w+)\(", (self.folder / "whole_api.h").read_text())))
        text = (self.folder / "whole_api.json").read_text()
        typed = {name for name in defined if not name.startswith(("futhark_context_", "futhark_get_"))}
        self.assertEqual(sorted(typed), sorted(re.findall(r'"(futhark_\w+)"', text)))

        manifest = json.loads(text)
        entries, types = manifest["entry_points"], manifest["types"]
        self.assertEqual((manifest["backend"], set(manifest)), ("c", {"backend", "version", "entry_points", "types"}))
        bump = {
            "cfun": "futhark_entry_bump",
            "inputs": [{"name": "xs", "type": "[]i32", "unique": True}, {"name": "i", "type": "i64", "unique": False}],
            "output": {"type": "[]i32", "unique": True},
            "attributes": [],
            "tuning_params": [],
        }
        self.assertEqual(entries["bump"], bump)
        self.assertEqual(entries["pick"]["attributes"], ["remark(gather)"])
        self.assertEqual(entries["pick"]["doc"], "Fails at the first index that is out of bounds.")
        self.assertEqual(entries["scaled"]["tuning_params"], ["scale"])
        self.assertEqual([types["[][]i64"][key] for key in ["kind", "elemtype", "rank"]], ["array", "i64", 2])
        self.assertEqual([field["type"] for field in types["track"]["record"]["fields"]], ["[]u8", "[]point"])
        self.assertEqual([field["type"] for field in types["[]point"]["record_array"]["fields"]], ["[]f32", "[]f32"])
        self.assertEqual([types["[][]shape"]["opaque_array"][key] for key in ["elemtype", "rank"]], ["shape", 2])
        variants = [(variant["name"], variant["payload"]) for variant in types["shape"]["sum"]["variants"]]
        self.assertEqual(variants, [("blank", []), ("box", ["[]i32"]), ("disc", ["point", "f16"])])

    def test_futhark_ffi_builds_a_library_and_calls_it(self) -> None:
        self.write_whole_api("multicore")
        self.output(sys.executable, "-c", "from futhark_ffi.build import main; main()", "whole_api")
        sys.path.insert(0, str(self.folder))
        library = futhark_ffi.Futhark(importlib.import_module("_whole_api"), profiling=True, tuning={"scale": 10})
        picked = library.pick(np.array([0.5, 1.5]), np.array([1, 0, 1]))
        self.assertEqual(library.from_futhark(picked).tolist(), [1.5, 0.5, 1.5])
        with self.assertRaisesRegex(ValueError, r"Index \[2\] out of bounds"):
            library.pick(np.array([0.5, 1.5]), np.array([2]))
        unit = library.restore_tup0(library.store_tup0(library.nothing(0)))
        self.assertEqual(library.scaled(unit, 1), 30)
        events = json.loads(library.report())["events"]
        self.assertEqual([event["name"] for event in events], ["pick", "nothing", "scaled"])


if __name__ == "__main__":
    unittest.main()
