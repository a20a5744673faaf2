"""The build back end: maturin's, with the native `raido` command added to the wheel.

maturin builds an extension or a command, but not both. The command cannot be a Python script, because each
executable that it writes is a copy of it.

RAIDO_PROFILE names cargo's profile.
"""

import json
import os
import shutil
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import maturin
from maturin import (
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]

Settings = Mapping[str, Any] | None

os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"


def _build_command(profile: str) -> str:
    """Build the command, and give its path."""
    # Naming the extension too gives the dependencies the features that it needs, so that they are built once.
    packages = ["--package", "raido", "--package", "raido-python"]
    cargo = ["cargo", "build", "--locked", "--profile", profile, *packages, "--bin", "raido"]
    built = subprocess.run([*cargo, "--message-format", "json-render-diagnostics"], stdout=subprocess.PIPE, check=True)
    paths = (json.loads(line).get("executable") for line in built.stdout.splitlines())
    return str(next(filter(None, paths)))


def _with_command(build: Callable[..., str], folder: str, settings: Settings, metadata: str | None) -> str:
    profile = os.environ.get("RAIDO_PROFILE", "release")
    arguments = [*maturin.get_maturin_pep517_args(settings), "--profile", profile]
    command = _build_command(profile)
    # maturin adds the folder of this name to the wheel, if there is one.
    data = Path(f"{maturin.get_config()['module-name']}.data")
    try:
        (data / "scripts").mkdir(parents=True, exist_ok=True)
        shutil.copy(command, data / "scripts")
        return build(folder, {"maturin.build-args": arguments}, metadata)
    finally:
        shutil.rmtree(data)


def build_wheel(wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None) -> str:
    return _with_command(maturin.build_wheel, wheel_directory, config_settings, metadata_directory)


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    return _with_command(maturin.build_editable, wheel_directory, config_settings, metadata_directory)
