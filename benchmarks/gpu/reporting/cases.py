"""The cases that `bench-gpu` lists, and the settings under which they run."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

Environment = dict[str, str]


@dataclass(frozen=True)
class Form:
    """A setting under which cases run again, to reach other kernels."""

    name: str
    environment: Environment
    family: str | None = None
    is_cuda_only: bool = False
    is_timed: bool = True


USUAL = Form("", {})
SMALL_GROUPS = Form("small groups", {"RAIDO_GPU_GROUP_SIZE": "32", "RAIDO_GPU_THREADS": "128"}, is_timed=False)
SINGLE_PASS = Form("single pass", {"RAIDO_GPU_SINGLE_PASS": "1"}, "scan", is_cuda_only=True)
OWN_TILES = Form("no cuBLAS", {"RAIDO_GPU_NO_LIBRARY": "1"}, "product", is_cuda_only=True)
CUDNN = Form("cuDNN", {"RAIDO_GPU_CUDNN": "1"}, "convolution", is_cuda_only=True)
FORMS = [USUAL, SINGLE_PASS, OWN_TILES, CUDNN, SMALL_GROUPS]


@dataclass(frozen=True)
class Input:
    dtype: str
    shape: list[int]
    bound: int


@dataclass(frozen=True)
class Case:
    name: str
    family: str
    inputs: list[Input]
    bytes: int
    is_wide: bool


def read_cases(described: Iterable[dict[str, Any]]) -> list[Case]:
    return [Case(**{**case, "inputs": [Input(**each) for each in case["inputs"]]}) for case in described]


def title_of(case: Case, form: Form) -> str:
    return f"{case.name} ({form.name})" if form.name else case.name
