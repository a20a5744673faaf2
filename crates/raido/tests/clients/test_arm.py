"""The portable C compiles for aarch64, and under an emulator gives this machine's bits. `RAIDO` names the command."""

import unittest

import futhark_data
import numpy as np
from test_library import CELLS, HERE, RAIDO, SENSITIVE, Workshop

COMPILER = "aarch64-linux-gnu-gcc"
ROOT = HERE.parents[3]


class Arm(Workshop):
    def test_every_program_of_the_tests_compiles(self) -> None:
        # `raido test` would go on to load the code, so each is written as a library.
        programs = [*ROOT.glob("tests/*/*.fut"), *ROOT.glob("examples/*.fut")]
        self.assertTrue(programs)
        for program in sorted(programs):
            with self.subTest(program.name):
                self.output(RAIDO, "multicore", "--library", program, "-o", "program", RAIDO_TARGET="portable")
                self.output(COMPILER, "-c", "program.c")

    def test_a_library_for_any_target_gives_the_same_bits(self) -> None:
        self.write_program(SENSITIVE.replace("f32.lgamma", "f32.tanh"))
        [expected] = futhark_data.loadb(self.output(RAIDO, "run", "-b", "program.fut", given=futhark_data.dumpb(CELLS)))
        self.build_printer(COMPILER, "-O2", "-static")
        found = self.output("qemu-aarch64", "./printer", given=CELLS.tobytes(), RAIDO_THREADS="3")
        np.testing.assert_array_equal(np.frombuffer(found, "uint32"), expected.view("uint32"))


if __name__ == "__main__":
    unittest.main()
