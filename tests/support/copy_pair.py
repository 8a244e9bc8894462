"""A small library and a user's copy of its function `f`, run side by side with what is derived."""

import importlib
import textwrap
from dataclasses import replace

from rewriter import rewrite
from rewriter.derive.conversion import convert
from rewriter.derive.copy_files import OwnFiles
from rewriter.derive.derivation import derive
from rewriter.derive.module_text import module_text
from rewriter.derive.pair import Copy
from rewriter.derive.provenance import originals
from rewriter.locate import Installed, functions_in
from rewriter.model import Target


class CopyPair:
    """Writes the modules `lib` and `mine`. The copy is the last `f` in `mine`, at any depth.

    `mine.f` must be the copy. If that stands in a function, `mine.VALUES` has its variables.
    """

    def __init__(self, toy, library, mine, target="f", **others):
        toy.unload()
        for module, text in {"lib": library, "mine": mine, **others}.items():
            toy.write(module, textwrap.dedent(text).strip("\n") + "\n")
        installed = Installed()
        (self.original,) = originals(installed, Target("lib", target))
        own = [installed.source(module) for module in ("mine", *others)]
        function = [each for each in functions_in(own[0]) if each.name == "f"][-1]
        self.copy = Copy.of(function, OwnFiles(own))

    @property
    def lib(self):
        return importlib.import_module("lib")

    @property
    def mine(self):
        return importlib.import_module("mine")

    def convert(self, **fields):
        return convert(replace(self.copy, **fields), self.original)

    def derive(self, body_only=False):
        return derive(self.copy, self.original, body_only)

    def installed(self, conversion):
        """A conversion's printed module, in force for a `with` block."""
        calls = list(conversion.calls)
        return self.running(module_text(self.original, calls, variables=conversion.variables))

    def running(self, module):
        exec(module, namespace := {})
        if make := namespace.get("make_transform"):
            names = make.__code__.co_varnames
            return rewrite(make(*(self.mine.VALUES[name] for name in names)))
        return rewrite(namespace["transform"])


def outcome(function, *arguments, **keywords):
    """What a call returns, or the class of what it raises."""
    try:
        return function(*arguments, **keywords)
    except Exception as error:
        return type(error)


def edits_of(conversion):
    return [(str(call.function), *call.texts) for call in conversion.calls]
