"""From a project to its sites. They depend on no release."""

from dataclasses import replace

from rewriter.audit.project import Progress, Project
from rewriter.audit.reading import conditions, paths
from rewriter.audit.reading.conditions import ALWAYS
from rewriter.audit.reading.machine import Error
from rewriter.audit.reading.places import Place
from rewriter.audit.sites.entrances import Entrances
from rewriter.audit.sites.file_record import FileRecord, UseInUnit, Write
from rewriter.audit.sites.file_survey import file_records
from rewriter.audit.sites.overlaps import reads_own_data, real_writes
from rewriter.audit.sites.site import (
    Attribute,
    Call,
    Import,
    Override,
    Patch,
    Sites,
    Subclass,
    Use,
)
from rewriter.errors import RewriteError

_ERRORS: dict[type[Use], Error] = {
    Import: Error.IMPORT,
    Attribute: Error.ATTRIBUTE,
    Call: Error.TYPE,
}


def find_sites(project: Project, packages: frozenset[str], progress: Progress) -> Sites:
    """The patches in a project's audited files, and all its uses of these top-level packages."""
    sources = [member.source for member in project.members]
    audited = {member.source.path for member in project.members if member.is_audited}
    records = file_records(project.members, packages, progress)
    skipped = _skipped(records, audited)

    whole = _WholeProject(list(records.values()), Entrances(records.values(), sources))
    writes = real_writes([write for record in records.values() for write in record.writes])
    patches = list(dict.fromkeys(map(whole.completed_patch, writes)))
    data_set = {path for record in records.values() for path in record.data_set}
    found = (each for record in records.values() for each in record.uses)
    uses = (whole.completed_use(each) for each in found if not reads_own_data(each.use, data_set))
    return Sites(
        patches=tuple(sorted((p for p in patches if p.place.file in audited), key=_place)),
        uses=tuple(sorted(uses, key=_place)),
        own_imports=tuple(each for record in records.values() for each in record.own_imports),
        skipped=(*project.skipped, *skipped),
        helpers=frozenset(path for record in records.values() for path in record.helpers),
    )


def _place(site: Patch | Use) -> tuple[str, int]:
    return site.place.file, site.place.line


def _skipped(records: dict[str, FileRecord], audited: set[str]) -> list[str]:
    """What could not be read or followed. It is an error if that is every audited file."""
    own = {path: record for path, record in records.items() if path in audited}
    unread = [f"{path}: {record.problem}" for path, record in own.items() if record.problem]
    if unread and len(unread) == len(own):
        raise RewriteError(f"no file could be read: {unread[0]}")
    return unread + [f"{path}: {why}" for path, record in own.items() for why in record.cut_short]


class _WholeProject:
    """Fills in what a site's own file cannot show."""

    def __init__(self, records: list[FileRecord], entrances: Entrances) -> None:
        self._entrances = entrances
        self._attributes_read = {name for record in records for name in record.attributes_read}
        self._instantiated: set[Place] = {cls for record in records for cls in record.instantiated}
        subclassed = {cls for record in records for cls in record.subclassed}
        for record in records:
            self._instantiated |= record.made_by_itself - subclassed

    def completed_patch(self, write: Write) -> Patch:
        patch, unit = write.patch, write.units[0]
        caught = self._entrances.caught(unit)
        # If a caller takes the error, the patch is only made where these exist.
        needs = [
            conditions.Exists(path)
            for path, error in write.needs
            if error & caught and not paths.is_standard(path)
        ]
        return replace(
            patch,
            guard=conditions.all_of([patch.guard, self._entrances.condition(unit), *needs]),
            is_used=patch.is_used or patch.path[-1] in self._attributes_read,
        )

    def completed_use(self, found: UseInUnit) -> Use:
        use, unit = found
        is_entered = self._entrances.condition(unit)
        if is_entered is not ALWAYS:
            use = replace(use, guard=conditions.all_of([use.guard, is_entered]))
        if isinstance(use, Subclass):
            return replace(use, is_instantiated=use.place in self._instantiated)
        if isinstance(use, Override):
            return replace(use, is_used=use.path[-1] in self._attributes_read)
        if _ERRORS[type(use)] & self._entrances.caught(unit):
            return replace(use, is_caught=True)
        return use
