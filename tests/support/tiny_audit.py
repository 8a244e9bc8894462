"""Audits a tiny project against tiny releases of `lib`, in this process and without an index."""

import hashlib
import io
import textwrap
from dataclasses import dataclass

from packaging.version import Version

from loopback_index import wheel_bytes
from rewriter.audit.checks.context import Context, Judgement
from rewriter.audit.checks.judge import judge
from rewriter.audit.installation import ThisPython
from rewriter.audit.project import Member, Project
from rewriter.audit.shelf import Shelf
from rewriter.audit.sites.collection import find_sites
from rewriter.audit.sites.site import Patch
from rewriter.locate import ReleaseId, Source
from rewriter.releases.module_paths import module_name
from rewriter.releases.release import Release
from rewriter.releases.wheel import Wheel

BEFORE_THE_LAST = -1


@dataclass(frozen=True)
class Said:
    """What the audit says about one site."""

    judgement: Judgement
    context: Context

    @property
    def site(self):
        return self.judgement.site

    @property
    def finding(self):
        return self.judgement.finding

    @property
    def is_patch(self):
        return isinstance(self.site, Patch)

    @property
    def file(self):
        return self.site.place.file

    @property
    def line(self):
        return self.site.place.line

    @property
    def verdict(self):
        return self.finding.verdict.value

    @property
    def reason(self):
        return self.judgement.reason()

    @property
    def cause(self):
        return self.finding.cause()

    def __repr__(self):
        kind = type(self.site).__name__
        return f"<{kind} at {self.file}:{self.line}: {self.verdict}: {self.reason}>"


class TinyReleases:
    """The `Releases` of `checks/context.py`: `lib` 1, 2 and so on, of which the last is judged."""

    def __init__(self, contents, baseline, history, offline):
        self._wheels = {
            Release("lib", Version(str(number)), filename="lib.whl"): _wheel(number, content)
            for number, content in enumerate(contents, 1)
        }
        *self._earlier, judged = self._wheels
        self._has_history = history
        self._is_offline = offline
        self._baseline = None
        if baseline is not None and self._earlier:
            self._baseline = self._earlier[-1 if baseline == BEFORE_THE_LAST else baseline - 1]
        self.opened = []  # The version of each release that was looked back on.
        self.remarks = []
        self.shelf = self._shelf(judged)
        self.baseline_shelf = self._shelf(self._baseline) if self._baseline else self.shelf

    @property
    def compared_packages(self):
        return frozenset(["lib"] if self._baseline else [])

    def baseline(self, package):
        if package not in self.compared_packages:
            return None
        return ReleaseId("lib", str(self._baseline.version))

    def history(self, distribution):
        return self._earlier[::-1] if self._has_history and distribution == "lib" else []

    def published_before(self, release):
        if self._is_offline or release.name != "lib":
            return None
        return [each for each in self._earlier[::-1] if each.version < Version(release.version)]

    def shelf_with(self, release):
        self.opened.append(release.version.major)
        return self._shelf(release)

    def remark(self, message):
        self.remarks.append(message)

    def _shelf(self, release):
        return Shelf([release], self._wheels.__getitem__, ThisPython())


def tiny_audit(project, *releases, baseline=BEFORE_THE_LAST, history=False, offline=False):
    """What is said about each listed site, in the order of their places.

    `project` is the text of `patches.py`, or texts by path. Each of `releases` is the text of
    `lib/core.py`, or texts by path; they are `lib` 1, 2 and so on, and the last is judged. All texts
    are dedented, and lose a first line that is empty. `baseline` is a release's number, or None.
    With `history`, all earlier releases are in `--history`. With `offline`, no index has them.
    """
    files = texts_of(project, "patches.py")
    sources = [Source(module_name(path), path, text.encode()) for path, text in files.items()]
    audited = Project([Member(source) for source in sources], [])
    tiny = TinyReleases(releases, baseline, history, offline)
    context = Context(audited, find_sites(audited, tiny.compared_packages, quietly), tiny)
    found = [Said(judgement, context) for judgement in judge(context, quietly)]
    context.answers.save()
    return sorted(found, key=lambda said: said.site.place)


def texts_of(content, default_path):
    by_path = {default_path: content} if isinstance(content, str) else content
    return {path: textwrap.dedent(text).removeprefix("\n") for path, text in by_path.items()}


def _wheel(number, content):
    members = {"lib/__init__.py": f"__version__ = '{number}'\n"} | texts_of(content, "lib/core.py")
    data = wheel_bytes("lib", number, members)
    return Wheel(io.BytesIO(data), f"lib-{number}.whl", identity=hashlib.sha256(data).hexdigest())


def quietly(items, total, title):
    return items
