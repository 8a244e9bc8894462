"""The cases: a published project, a library, and two of its releases."""

import tomllib
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "fixtures/audit"


class Group(StrEnum):
    """Cases that are scored together."""

    WORKING = "working"
    HELD_OUT = "held-out"
    AXOLOTL = "axolotl"
    MUTATIONS = "mutations"  # Cases of the working half, with a changed baseline as the release.

    @property
    def folder(self) -> Path:
        """Where their truth and their labels lie."""
        return FIXTURES / self


@dataclass(frozen=True)
class Case:
    """One table of a `cases.toml`."""

    name: str
    group: Group
    project: str  # As `name==version`, like the next two.
    baselines: list[str]
    releases: list[str]
    dates: list[str]  # Other packages are taken as of these two days, one for each side.
    needs: list[str] = field(default_factory=list)  # Beyond what the project requires.
    without: list[str] = field(default_factory=list)  # Requirements that are left out.
    upgraded: list[str] = field(default_factory=list)  # Packages that must move with the library.
    torch: bool = False
    mutated: bool = False  # Whether it is among the mutations too.
    setup: str = ""  # Statements that run before the project is imported.
    skip: list[str] = field(default_factory=list)  # Patterns of modules not to import.
    patchers: list[str] = field(default_factory=list)  # Patterns of `module:function` to call.
    calls: list[str] = field(default_factory=list)  # Statements that patch, for all other forms.
    undecided: list[str] = field(default_factory=list)  # Each `path:line` that the probe misreads.

    @property
    def libraries(self) -> list[str]:
        return [name_of(pin) for pin in self.releases]


def name_of(pin: str) -> str:
    """`Flask_Login==0.5` gives `flask-login`."""
    return pin.partition("==")[0].lower().replace("_", "-")


def load(group: Group) -> list[Case]:
    if group is Group.MUTATIONS:
        return [
            replace(case, name=name_of(case.project), group=group)
            for case in load(Group.WORKING)
            if case.mutated
        ]
    tables = tomllib.loads((group.folder / "cases.toml").read_text("utf-8"))
    return [Case(name=name, group=group, **table) for name, table in tables.items()]
