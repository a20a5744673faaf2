"""An array compiler and runtime: Futhark programs and fused NumPy functions, on CPUs and GPUs."""

from raido._fuse import Fused, RetraceWarning, TraceError, fuse, grad, value_and_grad
from raido._native import (
    CompileError,
    DeviceArray,
    DeviceError,
    Error,
    InternalError,
    ProgramError,
    __version__,
    from_dlpack,
    get_num_threads,
    set_num_threads,
    to_device,
)
from raido._program import Entry, Program, compile, load
from raido._values import Donated, Opaque, Variant, donate

__all__ = [
    "CompileError",
    "DeviceArray",
    "DeviceError",
    "Donated",
    "Entry",
    "Error",
    "Fused",
    "InternalError",
    "Opaque",
    "Program",
    "ProgramError",
    "RetraceWarning",
    "TraceError",
    "Variant",
    "__version__",
    "compile",
    "donate",
    "from_dlpack",
    "fuse",
    "get_num_threads",
    "grad",
    "load",
    "set_num_threads",
    "to_device",
    "value_and_grad",
]
