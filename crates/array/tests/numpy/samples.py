"""Writes the files in samples/, which the tests read as examples of what NumPy writes."""

from pathlib import Path
from unittest.mock import patch

import numpy as np
from numpy.lib.format import write_array

FOLDER = Path(__file__).parent / "samples"


def main() -> None:
    counting = np.arange(6).reshape(2, 3)
    np.save(FOLDER / "column_major_big_endian.npy", np.asfortranarray(counting, dtype=">i4"))
    np.save(FOLDER / "records.npy", np.zeros(1, dtype=[("shape", "f4"), ("descr", "i2")]))
    np.save(FOLDER / "strings.npy", np.array(["a"]))
    for major in (2, 3):
        with (FOLDER / f"version_{major}.npy").open("wb") as file:
            write_array(file, counting.astype("u2"), version=(major, 0))
    for name, save in (("stored", np.savez), ("compressed", np.savez_compressed)):
        save(
            FOLDER / f"{name}.npz",
            np.array([True, False]),
            scalar=np.float16(1.5),
            empty=np.zeros((0, 3), dtype="f4"),
            größe=np.array([1 + 2j, -3j], dtype=">c8"),
        )
    # An archive gets the records of one beyond 4 GiB, at a size that can be kept.
    with patch("zipfile.ZIP64_LIMIT", 0):
        np.savez(FOLDER / "zip64.npz", first=np.int8(1), second=np.int8(2))


if __name__ == "__main__":
    main()
