"""Libraries that are only texts in memory, so that a test can hold two releases at once."""

import textwrap

from rewriter.changes.release_pair import ReleasePair
from rewriter.locate import Library, ReleaseId, Source
from rewriter.locate.objects.surface import Surface
from rewriter.model import Target


class TextLibrary(Library):
    """`texts` is the text of `lib.core`, or texts by module. Packages that it lacks are empty."""

    def __init__(self, texts):
        texts = {"lib.core": texts} if isinstance(texts, str) else texts
        self.texts = {"lib": ""} | texts
        for module in texts:
            while module := module.rpartition(".")[0]:
                self.texts.setdefault(module, "")

    def source(self, module):
        if module not in self.texts:
            return None
        is_package = module == "lib" or self.children(module)
        path = module.replace(".", "/") + ("/__init__.py" if is_package else ".py")
        return Source(module, path, textwrap.dedent(self.texts[module]).encode())

    def children(self, package):
        return sorted(module for module in self.texts if module.rpartition(".")[0] == package)

    def version(self, distribution, module):
        return "1"

    def release(self, module):
        return ReleaseId("lib", "1")


def pair_of(old, new):
    return ReleasePair(Surface(TextLibrary(old)), Surface(TextLibrary(new)))


def target(text):
    """As `Target.parse`, but a module needs no name after it."""
    return Target.parse(text) if ":" in text else Target(text, "")
