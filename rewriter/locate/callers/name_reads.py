"""The places that read a module-level name, under any import of it."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from rewriter.errors import DriftError
from rewriter.locate.callers.caller import Link
from rewriter.locate.callers.corpus import Corpus, nearest_first
from rewriter.locate.imports import Imports
from rewriter.locate.objects.code.spot import Spot
from rewriter.locate.objects.code.variables import imported_by, stores_of
from rewriter.locate.objects.inference import Inference
from rewriter.locate.objects.things import AModule
from rewriter.model import Target


@dataclass(frozen=True)
class NameRead:
    spot: Spot
    link: Link
    binding: Target | None = None
    is_sure: bool = True  # False for a string, and for `x.name` where `x` may be any module.


class NameReads:
    def __init__(self, corpus: Corpus, inference: Inference) -> None:
        self._corpus = corpus
        self._inference = inference
        self._imports = Imports(corpus.library)

    def modules(self, name: Target) -> Iterator[str]:
        """The modules that may read a name: its own, and then the others, the nearest first."""
        yield name.module
        word = re.escape(name.qualname)
        # A module with a function of its own under that name means that one, except after a dot.
        defines = re.compile(rf"\n(?:def|class) {word}\b".encode())
        takes = re.compile(rf"{word}(?:(?<=\.{word})\b| as )".encode())
        home = self._corpus.meaning(name).home or name
        mentioning = self._corpus.mentioning(name.package, name.qualname)
        for module in nearest_first(mentioning, name.module):
            text = self._corpus.text(module)
            has_namesake = module != home.module and defines.search(text) and not takes.search(text)
            if module != name.module and not has_namesake:
                yield module

    def in_module(self, module: str, name: Target) -> Iterator[NameRead]:
        """The places in one module that read the object which a module-level name has."""
        spots = self._corpus.search(module, name.qualname)
        for spot in spots:
            if isinstance(spot.node, ast.alias) and spot.node.asname not in (None, name.qualname):
                spots = spots + self._corpus.search(module, str(spot.node.asname))
        for spot in spots:
            if read := self._read(spot, name):
                yield read

    def _read(self, spot: Spot, name: Target) -> NameRead | None:
        """How a node that spells a name is tied to it. None if it means something else."""
        match spot.node:
            case ast.Name(word, ast.Load()):
                bindings = self._bindings_of_variable(spot, word)
            case ast.Attribute(receiver, word, ast.Load()):
                things = self._inference.of(spot.child(receiver))
                if not things:
                    return NameRead(spot, Link.LIVE, is_sure=False)
                bindings = [Target(each.name, word) for each in things if type(each) is AModule]
            case ast.Constant() if not _only_exports(spot):
                return NameRead(spot, Link.LIVE, is_sure=False)
            case _:
                return None
        for binding in bindings:
            if link := self._link(binding, name):
                is_captured = link is Link.LIVE and spot.runs_on_import
                return NameRead(spot, Link.CAPTURED if is_captured else link, binding)
        return None

    def _bindings_of_variable(self, read: Spot, word: str) -> list[Target]:
        """The module-level names that a plain name reads. An import in a function reads anew."""
        stores = stores_of(read)
        if not stores:
            return [Target(read.module.name, word)]
        imported = [imported_by(each) for each in stores if isinstance(each.node, ast.alias)]
        parts = [dotted.rpartition(".") for dotted in imported]
        return [Target(module, last) for module, _, last in parts if module]

    def _link(self, binding: Target, name: Target) -> Link | None:
        """How one module-level name is tied to another. None if they have different objects."""
        if binding == name:
            return Link.LIVE
        if binding.package != name.package:
            return None
        trail = self._trail(binding)
        if name in trail:
            return Link.IMPORTED
        own_trail = [place for place in self._trail(name) if place.package == name.package]
        return Link.BYPASS if {binding, *trail}.intersection(own_trail) else None

    def _trail(self, binding: Target) -> list[Target]:
        """The names that a module's name is imported from, the nearest first."""
        source = self._corpus.library.source(binding.module)
        trail = []
        try:
            for place in self._imports.trail(source, binding.qualname) if source else []:
                trail.append(place)
                if place.package != binding.package:
                    break
        except DriftError:
            pass
        return trail


def _only_exports(string: Spot) -> bool:
    """Whether a string stands in `__all__`, or at the top of a package, as a lazy export does."""
    if string.module.source.is_package and string.runs_on_import:
        return True
    for outer in string.outwards():
        match outer.node:
            case ast.Assign([ast.Name("__all__")]) | ast.AugAssign(ast.Name("__all__")):
                return True
    return False
