"""The sites of a tiny project as short texts, for tests of finding them. No library is needed."""

import textwrap

from rewriter.audit.project import Member, Project
from rewriter.audit.reading import conditions, paths
from rewriter.audit.sites.collection import find_sites
from rewriter.audit.sites.site import Form
from rewriter.locate import Source
from rewriter.releases.module_paths import module_name

PRELUDE = """\
import functools, importlib, inspect, sys, types
import lib.core
from lib.core import Runner
def mine(self, batch): ...
"""
_HOPS = {"RESULT": "()", "INSTANCE": "<instance>", "CLASS": "<class>", "MODULE": "<module>"}


def project_of(files):
    sources = [
        Source(module_name(path), path, textwrap.dedent(text).encode())
        for path, text in files.items()
    ]
    return Project([Member(source) for source in sources], [])


def sites_of(files, packages=("lib",)):
    return find_sites(project_of(files), frozenset(packages), lambda items, total, title: items)


def _marked(text, others, pick):
    """The sites in `app/patches.py`, which must stand on just the lines that end in `#!`."""
    text = PRELUDE + textwrap.dedent(text)
    sites = sites_of({"app/__init__.py": "", "app/patches.py": text, **others})
    assert sites.skipped == ()
    found = pick(sites)
    marked = [number for number, line in enumerate(text.split("\n"), 1) if line.endswith("#!")]
    places = {(site.place.file, site.place.line) for site in found}
    assert sorted(places) == [("app/patches.py", line) for line in marked]
    return found


def patches_in(text, **others):
    """`others` are further modules of the package, by name."""
    files = {f"app/{name}.py": source for name, source in others.items()}
    return _marked(text, files, lambda sites: sites.patches)


def uses_in(text, last_step, kind=None):
    """The uses whose path ends in this name, of any kind or of the one that is named."""

    def is_wanted(use):
        return use.path[-1] == last_step and kind in (None, type(use).__name__)

    return _marked(text, {}, lambda sites: list(filter(is_wanted, sites.uses)))


def described(patch):
    """Such as "lib.core.Runner.step = OwnFunction"."""
    kinds = sorted({type(each.replacement).__name__ for each in patch.alternatives})
    signs = {Form.SET: "=", Form.DELETE: "deleted", Form.MODULE: "is", Form.CLASS_SWAP: "becomes"}
    return f"{spelled(patch.path)} {signs[patch.form]} {'|'.join(kinds)}".strip()


def spelled(path):
    return ".".join(map(_step, path))


def _step(step):
    match step:
        case paths.Hop():
            return _HOPS[step.name]
        case paths.Entry(key):
            return f"[{key or '*'}]"
        case paths.Computed(pattern):
            return pattern
        case paths.Bases(bases):
            return f"<{', '.join(map(spelled, bases))}>"
        case paths.Anything():
            return "?"
    return step


def worded(condition):
    """Such as "lib < 2 and has lib.core.Runner"."""
    match condition:
        case conditions.Fixed():
            return condition.name.lower()
        case conditions.AllOf(parts):
            return " and ".join(map(worded, parts))
        case conditions.AnyOf(parts):
            return f"({' or '.join(map(worded, parts))})"
        case conditions.Not(fact):
            return f"not {worded(fact)}"
        case conditions.Exists(path) | conditions.IsSet(path):
            return f"has {spelled(path)}"
        case conditions.VersionIs(package, sign, bound):
            return f"{package} {sign.value} {bound}"
        case conditions.Takes(path, name):
            return f"{spelled(path)} takes {name}"
    return type(condition).__name__
