"""Where a run finds Raido's builds and its rivals, and where it keeps things."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .contender import Absent


@dataclass(frozen=True)
class Setting:
    #: Folders of cargo's output. The first that has a file supplies it.
    built: Sequence[Path]
    #: The load path of the Ruby rivals.
    ruby_rivals: Sequence[Path]
    #: For what is kept between runs.
    cache: Path
    #: For what is not.
    scratch: Path
    only_avx2: bool

    def find(self, *names: str) -> Path:
        for folder in self.built:
            for name in names:
                if (folder / name).is_file():
                    return folder / name
        raise Absent(f"there is no {names[0]} in {' or '.join(map(str, self.built))}")

    def link(self, name: str, target: Path) -> None:
        """Gives a library the name, in the scratch folder, under which its language loads it."""
        link = self.scratch / name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(target)
