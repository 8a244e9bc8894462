"""Upgrades a tiny project from one tiny release of `lib` to another, in memory."""

import importlib
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace

from rewriter.audit.checks.context import Context
from rewriter.audit.checks.judge import judge
from rewriter.audit.project import Member, Project
from rewriter.audit.report.rows import rows_of
from rewriter.audit.sites.collection import find_sites
from rewriter.locate import Source
from rewriter.releases.module_paths import module_name
from rewriter.upgrade.accounts import accounts_of
from rewriter.upgrade.mending import upgrade
from tiny_audit import TinyReleases, quietly, texts_of


@dataclass(frozen=True)
class Upgraded:
    files: dict  # Each file's text afterwards, by its path.
    accounts: list

    @property
    def text(self):
        return self.files["patches.py"]

    @property
    def actions(self):
        """Each site's line and action."""
        return [(each.place.line, each.action.value) for each in self.accounts]

    @property
    def notes(self):
        return "\n".join(each.note for each in self.accounts)


def tiny_upgrade(project, *releases, baseline=1, history=False, conflicts=False):
    """The arguments are those of `tiny_audit`, but the baseline is the first release.

    It also asserts that a second run changes nothing.
    """
    tiny = TinyReleases(releases, baseline, history, offline=False)
    done = _upgraded(texts_of(project, "patches.py"), tiny, conflicts)
    if not conflicts:
        assert _upgraded(done.files, tiny, conflicts).files == done.files
    return done


def _upgraded(files, tiny, conflicts):
    def audit(project, edited=None):
        context = Context(
            project, find_sites(project, tiny.compared_packages, quietly), tiny, edited
        )
        return SimpleNamespace(context=context, rows=rows_of(judge(context, quietly), context))

    sources = [Source(module_name(path), path, text.encode()) for path, text in files.items()]
    project = Project(list(map(Member, sources)), [])
    done = upgrade(project, audit(project), audit, marks_conflicts=conflicts)
    changed = {path: source.data.decode() for path, source in done.sources.items()}
    return Upgraded(files | changed, accounts_of(done.troubles))


@contextmanager
def running(files, release, folder):
    """Within the block, a project's modules and a release of `lib` can be imported."""
    for path, text in ({"lib/__init__.py": ""} | texts_of(release, "lib/core.py") | files).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, "utf-8")
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        for name, module in list(sys.modules.items()):
            if str(vars(module).get("__file__")).startswith(str(folder)):
                del sys.modules[name]


def assert_left(project, releases, why):
    """Nothing changes, and a site is left with these words."""
    done = tiny_upgrade(project, *releases)
    assert done.files == texts_of(project, "patches.py")
    assert why in done.notes
    assert "mended" not in dict(done.actions).values()


def assert_mended(project, releases, changes, folder):
    """Each old text in `changes` becomes the new one, nothing else changes, and the result runs."""
    done = tiny_upgrade(project, *releases)
    files = texts_of(project, "patches.py")
    expected = dict(files)
    for old, new in changes.items():
        assert any(old in text for text in expected.values()), old
        expected = {path: text.replace(old, new) for path, text in expected.items()}
    assert done.files == expected, done.notes
    assert {action for _, action in done.actions} == {"mended"}, done.notes
    for name, texts, release in (("old", files, releases[0]), ("new", done.files, releases[-1])):
        with running(texts, release, folder / name):
            importlib.import_module("patches")
