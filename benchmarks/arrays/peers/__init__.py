"""The rows of Rust's arrays, as NumPy, numpy.ma, numexpr, Numba and JAX run them. `src/` runs them on Raido."""

from .rows import ROWS

__all__ = ["ROWS"]
