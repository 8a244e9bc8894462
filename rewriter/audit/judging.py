"""The verdict on one patch, against one set of libraries."""

import builtins
import functools
import operator
import re
import sys
from collections.abc import Iterable
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from rewriter.audit import anchors, passing
from rewriter.audit import values as v
from rewriter.audit.conditions import Condition
from rewriter.audit.recording import New, Patch
from rewriter.audit.resolving import Found, Paths
from rewriter.audit.shelf import Shelf
from rewriter.locate import Definition, definitions_named
from rewriter.locate.distributions import canonical
from rewriter.locate.parameters import interface_of
from rewriter.locate.text_search import modules_matching
from rewriter.model import Target

BROKEN = ("target-missing", "anchor-missing", "signature")
# The gravest comes first.
VERDICTS = (*BROKEN, "stale-copy", "unknown", "guarded", "holds", "unavailable")

_SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_SIGNS |= {"==": operator.eq, "!=": operator.ne}
_CODE = ("function", "wrapper", "class", "source")
# A condition's value. In between, it depends on a setting, or on a test that is not followed.
_NO, _DOUBT, _MAYBE, _YES = range(4)


class Judgement(NamedTuple):
    verdict: str
    reason: str = ""
    is_new: bool = False  # Whether it adds a name.


class Judge:
    def __init__(self, shelf: Shelf, explains: bool = True) -> None:
        self.explains = explains  # Whether to look for where a name has gone, which is slow.
        self.shelf, self.resolver = shelf, Paths(shelf)
        self.value = functools.cache(self._value)

    def __call__(self, patch: Patch, others: list[Patch]) -> Judgement | None:
        """None if it is no patch after all. `others` are on the same class or module."""
        found = self.resolver.find(patch.path)
        holder = self.resolver.find(patch.path[:-1])
        is_entry = patch.path[-1].startswith("[")
        is_code = any(new.kind in _CODE for new in patch.news)
        if not is_code and self._is_data(patch.path[:-1] if is_entry else patch.path, is_entry):
            return None
        judgement = self.under_guard(patch, self._unguarded(patch, found, holder, others))
        # Much of Python's own library has no source, and none of it has releases to audit.
        is_pythons = judgement.verdict == "unknown" and patch.path[0] in sys.stdlib_module_names
        return None if is_pythons else judgement

    def learn(self, patches: Iterable[Patch]) -> None:
        """Note what these do to the library, which the others of them then meet."""
        for patch in patches:
            found = self.resolver.find(patch.path)
            if found.kind == "gone" and found.depth == len(patch.path) - (
                patch.path[-1] == "[module]"
            ):
                self.resolver.added.add(found.name)
            elif (
                found.kind == "function"
                and found.home
                and all(n.kind == "function" for n in patch.news)
            ):
                self.resolver.replaced.add(found.home)

    def under_guard(self, patch: Patch, judgement: Judgement) -> Judgement:
        is_string = any(new.kind == "source" for new in patch.news)
        # A string patch that tests for its anchor does nothing without it, and so is dead.
        truth, why = self.value(patch.guard, is_string)
        if judgement.verdict == "holds" and truth == _NO and why.startswith("the text"):
            return Judgement("guarded", f"it is not installed, since {why}")
        if judgement.verdict not in (*BROKEN, "stale-copy") or truth >= _MAYBE:
            return judgement
        if truth == _NO:
            return Judgement(
                "guarded",
                f"it is not installed, since {why}"
                + f" (else: {judgement.reason})" * (why not in judgement.reason),
            )
        doubt = (
            "a test of a version or of code, which is not followed, may keep it from this release"
        )
        return Judgement("unknown", f"{judgement.reason}; but {doubt}")

    def news(self, patch: Patch) -> list[New]:
        """What it may install on this release."""
        return [new for new in patch.news if self.value(new.when, True)[0] != _NO] or list(
            patch.news
        )

    def originals(self, path: v.Path) -> list[Definition]:
        found = self.resolver.find(path)
        source = self.shelf.source(found.home.module) if found.is_there and found.home else None
        named = definitions_named(source, found.home.qualname) if source and found.home else []
        return [
            each for each in named if each.is_targetable and found.kind in ("function", "class")
        ]

    def _is_data(self, path: v.Path, is_table: bool) -> bool:
        """Whether it is an attribute of one of the library's objects."""
        holders = (self.resolver.find(path[:count]) for count in range(2, len(path)))
        kinds = {each.kind for each in holders if not each.why}
        is_held = not kinds.isdisjoint(("value", "function", "instance")) or "[" in "".join(
            path[:-1]
        )
        return is_held and not (is_table and self.resolver.find(path).home)

    def _unguarded(
        self, patch: Patch, found: Found, holder: Found, others: list[Patch]
    ) -> Judgement:
        if holder.kind == "value" and holder.missing_package:
            return Judgement("unavailable", holder.why)
        if (
            holder.kind == "gone"
            and holder.name in self.resolver.added
            and patch.path[-1] != "[module]"
        ):
            return Judgement("unknown", f"the project itself adds {holder.shown}")
        if not holder.is_there and patch.path[-1] != "[module]":
            return self._absent(patch.path[:-1], holder)
        if patch.path[-1].startswith("["):
            if found.kind == "unavailable" or (found.kind == "gone" and patch.is_read):
                return self._absent(patch.path, found)
            return Judgement(
                "holds", "it adds the entry" * (found.kind == "gone"), found.kind == "gone"
            )
        may_lack = (
            found.kind == "unknown" and v.WILD not in patch.path[-1] and holder.kind != "value"
        )
        if (found.kind == "gone" or may_lack) and (why := self._purpose(patch, holder, others)):
            return Judgement("holds", why, is_new=found.kind == "gone")
        if not found.is_there:
            return self._absent(patch.path, found)
        news = self.news(patch)
        # Where the text was not found, a patch may put back the source as it was.
        news = [new for new in news if new.kind != "source" or anchors.sought(new.steps)] or news
        judgements = [self._fit(patch, found, holder, new) for new in news]
        return max(judgements, key=lambda each: VERDICTS.index(each.verdict))

    def _absent(self, path: v.Path, found: Found) -> Judgement:
        if found.kind != "gone":
            return Judgement(
                found.kind, found.why or f"source does not show whether {found.shown} exists"
            )
        holder, step = self.resolver.find(path[: found.depth - 1]), path[found.depth - 1]
        nearest = self.resolver.nearest(holder, step) if self.explains and step[0] != "[" else ""
        return Judgement(
            "target-missing",
            f"{str(holder.home or holder.name).removesuffix(':')} has no {step}{nearest}",
        )

    def _purpose(self, patch: Patch, holder: Found, others: list[Patch]) -> str:
        """Why a name that upstream lacks is taken to be added on purpose."""
        name, home = patch.path[-1], holder.home or holder.name
        if holder.kind == "module" and hasattr(builtins, name):
            return "it hides a builtin"
        if patch.is_read or _requires(patch.guard, patch.path):
            return ""
        if patch.is_used or name.startswith("__") or _mentions(patch.guard, patch.path):
            return (
                "it adds a name, which the project uses"
                if not name.startswith("__")
                else "it adds a special method"
            )
        if (
            name.startswith("_")
            and not name.isupper()
            and all(new.kind == "data" for new in patch.news)
        ):
            return "it adds a private marker"
        if all(
            new.kind == "other's"
            and new.path[0] == patch.path[0]
            and self.resolver.find(new.path).is_there
            for new in patch.news
        ):
            return "it gives one of the library's own objects another name"
        if all(new.name == "None" for new in patch.news):
            return "it adds a placeholder"
        for other in others:
            is_twin = (
                other.path != patch.path
                and other.file == patch.file
                and abs(other.line - patch.line) <= 10
            )
            same = [n[2:] for n in other.news] == [n[2:] for n in patch.news] and other.news[
                0
            ].kind in _CODE
            if (
                is_twin
                and (same or _alike(name, other.path[-1], other, patch))
                and self.resolver.find(other.path).is_there
            ):
                return f"it sets the same under the name {other.path[-1]}, which exists"
        word = re.escape(name)
        pattern = rf"""(?:has|get)attr\([^()\n]*, ?["']{word}["']"""
        if holder.kind == "module":
            tail = re.escape(home.module.rpartition(".")[2])
            pattern = rf"\b{tail}\.{word}\b|\b{tail} import (?:\([^)]*|[^\n]*)\b{word}\b"
        readers = modules_matching(self.shelf, home.package, pattern, name)
        source = self.shelf.source(home.module)
        if (
            holder.kind != "module"
            and source
            and re.search(rf"\b(?:self|cls)\.{word}\b|  {word}:", source.text)
        ):
            own = self.originals(patch.path[: holder.depth - (holder.kind == "instance")])
            readers += [home.module] * any(
                f".{name}" in each.text or f"  {name}:" in each.text for each in own
            )
        return f"it adds a name, which {readers[0]} reads" if readers else ""

    def _fit(self, patch: Patch, found: Found, holder: Found, new: New) -> Judgement:
        if new.kind in ("source", "other's"):
            origin = self.resolver.find(new.path)
            if origin.kind == "gone" or (new.kind == "source" and not origin.is_there):
                return self._absent(new.path, origin)
        if new.kind == "source":
            return self._anchored(new)
        if new.kind == "class" and found.kind == "class":
            found = self.resolver.find((*patch.path, "__init__"))._replace(
                name=_below(found, "__init__")
            )
        elif found.kind == "class" or new.kind == "class":
            return Judgement("holds")
        originals = (
            self.resolver.functions(found) if new.rows is not None and holder.is_exact else []
        )
        if holder.kind == "instance" and not new.supplied[0]:
            new = new._replace(style="object")
        reasons = [
            passing.mismatch(self.resolver, found, each, new, patch.is_used) for each in originals
        ]
        return (
            Judgement("signature", reasons[-1]) if reasons and all(reasons) else Judgement("holds")
        )

    def _anchored(self, new: New) -> Judgement:
        originals = self.originals(new.path)
        if not originals:
            return Judgement(
                "unknown", f"source does not show the text of {self.resolver.find(new.path).shown}"
            )
        misses = [anchors.missing(each.text, new.steps) for each in originals]
        if not all(misses) or not (miss := misses[-1]):
            return Judgement("holds")
        if not miss[1]:
            return Judgement(
                "unknown",
                "its anchor is not in upstream's text, but the project's own code may put it there",
            )
        return Judgement("anchor-missing", anchors.explained(miss[0], originals[-1]))

    def _value(self, condition: Condition, ignores_text: bool) -> tuple[int, str]:
        """With the fact that decides it."""
        kind, _, *operands = condition
        if kind in ("and", "or"):
            values = [self.value(each, ignores_text) for each in operands]
            if kind == "or" and _YES not in (truth for truth, _ in values):
                return max(
                    values,
                    key=lambda each: (
                        (_NO, _DOUBT, _MAYBE).index(each[0]) if each[0] != _DOUBT else 3
                    ),
                )
            return (min if kind == "and" else max)(values, key=operator.itemgetter(0))
        if kind == "not":
            truth, why = self.value(operands[0], ignores_text)
            return {_NO: _YES, _YES: _NO}.get(truth, truth), why
        if kind in ("true", "false", "maybe", "doubt"):
            return ("false", "doubt", "maybe", "true").index(kind), "its branch is never taken"
        if kind == "version":
            return self._version(*operands)
        found = self.resolver.find(operands[0])
        if kind in ("exists", "set"):
            if kind == "set" and found.kind == "value":
                return _MAYBE, ""
            if found.kind in ("unknown", "unavailable") or found.why:
                is_own = (
                    operands[0][-1].startswith("_")
                    or (found.kind == "unavailable" and found.missing_package)
                    or v.WILD in "".join(operands[0])
                )
                return _MAYBE if is_own or found.is_there else _DOUBT, ""
            return (
                _YES if found.is_there else _NO,
                f"{found.shown} {'exists' if found.is_there else 'is gone'}",
            )
        originals = self.originals(operands[0])
        if kind == "contains" and (ignores_text or not originals):
            return _MAYBE, ""
        if kind == "contains":
            holds = any(
                operands[2] in text
                for each in originals
                for text in anchors.variants(each.text, operands[1])
            )
            return (
                _YES if holds else _NO,
                f"the text that it tests for is {'' if holds else 'not '}in {found.shown}",
            )
        if found.kind != "function" or not originals:
            return _DOUBT, ""
        names = tuple(interface_of(originals[-1].text).signature.parameters)
        holds = names == operands[1] if kind == "parameters" else operands[1] in names
        return _YES if holds else _NO, f"{found.shown} takes ({', '.join(names)})"

    def _version(self, package: str, sign: str, bound: str) -> tuple[int, str]:
        release = self.shelf.release(package) if package.isidentifier() else None
        version = release.version if release else self.shelf.version(canonical(package), package)
        try:
            own = Version(Version(str(version)).base_version)
            return _YES if _SIGNS[sign](own, Version(bound)) else _NO, f"{package} is {version}"
        except InvalidVersion:
            return _DOUBT, ""


def _below(found: Found, name: str) -> Target:
    return Target(found.name.module, f"{found.name.qualname}.{name}")


def _alike(name: str, other: str, one: Patch, two: Patch) -> bool:
    """As a constant that is set under its old name and its new one."""
    words = [set(each.lower().strip("_").split("_")) for each in (name, other)]
    return (
        one.news == two.news and abs(one.line - two.line) <= 2 and not words[0].isdisjoint(words[1])
    )


def _requires(condition: Condition, path: v.Path) -> bool:
    parts = condition[2:] if condition[0] == "and" else [condition]
    return any(part[0] in ("exists", "set") and part[2] == path for part in parts)


def _mentions(condition: Condition, path: v.Path) -> bool:
    if condition[0] in ("and", "or", "not"):
        return any(_mentions(part, path) for part in condition[2:])
    return condition[0] in ("exists", "set") and condition[2] == path
