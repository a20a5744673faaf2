"""Traces functions that are written for NumPy, so that the engine can run them as fused kernels.

`function` has the public names. It runs a copy of the function (`capture`) on stand-ins for its arrays (`tracer`,
`masked`), numbers (`number`) and all else (`proxies`, `libraries`), which fill a `trace` and its `results`. The other
modules are NumPy's conventions, as rules over the engine's operations.
"""

from raido._fuse import creation, indexing, products, reductions, shapes, ufuncs
from raido._fuse.function import Fused, RetraceWarning, fuse, grad, value_and_grad
from raido._fuse.trace import TraceError

#: Importing these registers their rules.
_RULES = (creation, indexing, products, reductions, shapes, ufuncs)

__all__ = ["Fused", "RetraceWarning", "TraceError", "fuse", "grad", "value_and_grad"]
