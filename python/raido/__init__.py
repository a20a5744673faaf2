"""An array compiler and runtime: Futhark programs and fused NumPy functions, on CPUs and GPUs."""

from raido._native import CompileError, DeviceError, Error, InternalError, ProgramError, __version__

__all__ = [
    "CompileError",
    "DeviceError",
    "Error",
    "InternalError",
    "ProgramError",
    "__version__",
]
