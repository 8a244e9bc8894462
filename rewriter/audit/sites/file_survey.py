"""Goes through files and gives their records, each cached with the files that it rests on."""

import hashlib
import os
import pickle
from collections.abc import Iterator
from dataclasses import dataclass

from rewriter import cache, workers
from rewriter.audit.project import Member, Progress
from rewriter.audit.reading import idiom_table
from rewriter.audit.reading.interpreter import Interpreter
from rewriter.audit.reading.own_files import OwnFile
from rewriter.audit.sites import idioms
from rewriter.audit.sites.file_record import FileRecord
from rewriter.audit.sites.recorder import Purpose, Recorder
from rewriter.locate import Source

_MOST_PROCESSES = 4  # Each parses again the files that its own import.

idiom_table.register_all(idioms)


@dataclass(frozen=True)
class _Batch:
    """The work of one process."""

    sources: list[Source]  # All of the project's.
    paths: list[str]  # The files to go through.
    packages: frozenset[str]
    key: str


def file_records(
    members: list[Member], packages: frozenset[str], progress: Progress
) -> dict[str, FileRecord]:
    """The record of each surveyed file, by its path, with the uses of these top-level packages."""
    sources = [member.source for member in members]
    surveyed = [member.source for member in members if member.is_surveyed]
    key = _common_key(sources, packages)
    digests = {source.path: source.digest for source in sources}
    records = {}
    for source in surveyed:
        stored = cache.recall(("file record", key, source.path, source.digest))
        if isinstance(stored, bytes):
            record: FileRecord = pickle.loads(stored)
            if record.consulted.items() <= digests.items():
                records[source.path] = record
    stale = [source for source in surveyed if source.path not in records]
    batches = [_Batch(sources, paths, packages, key) for paths in _shares(stale)]
    size = sum(len(source.data) for source in stale)
    done = workers.map_files(_survey_batch, batches, size, files_per_task=1)
    for found in progress(done, len(batches), "Reading the project"):
        records.update((path, pickle.loads(stored)) for path, stored in found.items())
    return {source.path: records[source.path] for source in surveyed}


def _common_key(sources: list[Source], packages: frozenset[str]) -> str:
    """What every record depends on: an import means something else once a file is added."""
    layout = sorted((source.path, source.module) for source in sources)
    text = repr((layout, sorted(packages)))
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def _shares(sources: list[Source]) -> Iterator[list[str]]:
    """A share for each process. Neighbours stay together, since they import each other."""
    total = sum(len(source.data) for source in sources)
    count = min(os.cpu_count() or 1, _MOST_PROCESSES) if total > workers.SMALL_INPUT_BYTES else 1
    share: list[str] = []
    size = 0
    for source in sources:
        share.append(source.path)
        size += len(source.data)
        if size > total / count:
            yield share
            share, size = [], 0
    if share:
        yield share


def _survey_batch(batch: _Batch) -> dict[str, bytes]:
    """The pickled record of each file in a batch."""
    surveyor = _Surveyor(batch.sources, batch.packages)
    found = {}
    for path in batch.paths:
        file = surveyor.machine.modules.files[path]
        found[path] = pickle.dumps(surveyor.survey(file))
        cache.store(("file record", batch.key, path, file.source.digest), found[path])
    return found


class _Surveyor:
    def __init__(self, sources: list[Source], packages: frozenset[str]) -> None:
        self.machine = Interpreter(sources, self._recorder_of)
        self._packages = packages
        self._recorders: dict[OwnFile, Recorder] = {}

    def _recorder_of(self, file: OwnFile) -> Recorder:
        if file not in self._recorders:
            self._recorders[file] = Recorder(self.machine, file, self._packages)
        return self._recorders[file]

    def survey(self, file: OwnFile) -> FileRecord:
        """Go through a module, unless an import has, and then through each function in it."""
        machine, recorder = self.machine, self._recorder_of(file)
        machine.modules.consulted = set()
        machine.modules.scope(file)
        while recorder.waiting:
            visit = recorder.visit = recorder.waiting.pop()
            machine.run_function(
                visit.function,
                visit.given,
                unit=visit.unit,
                when=visit.when,
                started_in=file,
                looks_for_patches=visit.purpose is not Purpose.METHOD,
            )
        record = recorder.record
        record.attributes_read = _read_apart_from_patches(recorder)
        record.problem = file.problem
        record.cut_short = list(dict.fromkeys(machine.cut_short.get(file.path, ())))
        record.consulted = self._digests_with_imports(machine.modules.consulted)
        del self._recorders[file]
        return record

    def _digests_with_imports(self, consulted: set[str]) -> dict[str, str]:
        """The digests of these files, and of all that their modules have consulted in turn."""
        digests: dict[str, str] = {}
        waiting = list(consulted)
        while waiting:
            path = waiting.pop()
            if path not in digests:
                digests[path] = self.machine.modules.files[path].source.digest
                waiting += self.machine.consulted_by_module.get(path, ())
        return digests


def _read_apart_from_patches(recorder: Recorder) -> set[str]:
    """The attributes that a file reads. In `Runner.step = Mine.step`, the read does not count."""
    statements = {name: set(places) for name, places in recorder.statements_reading.items()}
    for write in recorder.record.writes:
        name = write.patch.path[-1]
        if isinstance(name, str) and name in statements:
            statements[name].difference_update(write.patch.stack)
    return {name for name, places in statements.items() if places}
