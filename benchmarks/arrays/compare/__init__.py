"""Times Raido's arrays beside NumPy, numpy.ma, numexpr, Numba and JAX."""
