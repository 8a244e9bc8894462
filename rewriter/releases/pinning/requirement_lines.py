"""The requirements in a file of pip's format, and the files that it includes."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from rewriter.releases.pinning.demand import Demand

_COMMENT = re.compile(r"(^|\s)#.*")
_INCLUDE = re.compile(r"(?:-r|-c|--requirement|--constraint)[\s=]*(?P<path>.+)")
_EDITABLE = re.compile(r"^(?:-e|--editable)[\s=]*")
_TRAILING_OPTIONS = re.compile(r"\s--[a-z].*")  # Such as `--hash=sha256:...`.
_EGG_NAME = re.compile(r"[#&]egg=(?P<name>[\w.-]+)")
# A URL, a path or a variable where a name would stand.
_NAMELESS = re.compile(r"[\w+]+:|[./~$]|[\w.-]+[/\\]|\S+\.(whl|zip|tar\.gz)$")


@dataclass
class RequirementLines:
    demands: list[Demand] = field(default_factory=list)
    includes: list[str] = field(default_factory=list)  # Paths from the file's folder, or URLs.
    bad_lines: list[int] = field(default_factory=list)  # Only numbers: a line may hold a password.


def read_requirement_lines(content: bytes, file: str) -> RequirementLines:
    found = RequirementLines()
    for number, line in _logical_lines(_decoded(content)):
        if include := _INCLUDE.fullmatch(line):
            found.includes.append(include["path"].strip("\"'"))
            continue
        requirement = _TRAILING_OPTIONS.sub("", _EDITABLE.sub("", line))
        if requirement.startswith("-"):
            continue  # An option, such as `--index-url`.
        if not _NAMELESS.match(requirement):
            try:
                found.demands.append(Demand.parse(requirement, file))
            except ValueError:
                found.bad_lines.append(number)
        elif egg := _EGG_NAME.search(requirement):
            name = canonicalize_name(egg["name"])
            found.demands.append(Demand(name, SpecifierSet(), file, origin=requirement))
    return found


def _decoded(content: bytes) -> str:
    # `pip freeze > requirements.txt` writes UTF-16 in Windows PowerShell.
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line that is not empty, with its number: joined at backslashes, and without comments."""
    pieces: list[str] = []
    for number, line in enumerate([*text.splitlines(), ""], 1):
        code = _COMMENT.sub("", line).rstrip()
        pieces.append(code.removesuffix("\\"))
        if not code.endswith("\\"):
            if joined := "".join(pieces).strip():
                yield number - len(pieces) + 1, joined
            pieces = []
