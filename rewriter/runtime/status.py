"""What is in force in this process, found by looking at the live objects."""

from collections.abc import Iterator
from functools import partial
from types import FunctionType

from rewriter.model import Outcome, Result, Value
from rewriter.planning.subject import Layer, Subject
from rewriter.runtime.install import registry, transaction
from rewriter.runtime.install.functions import fronts
from rewriter.runtime.install.registry import BindingRecord, FunctionRecord
from rewriter.runtime.schedule import omissions, scheduler
from rewriter.runtime.schedule.task import Task


class _Row(Value):
    """The result for one installed change."""

    number: int  # The change's number, which is higher for a later change.
    identity: object  # Equal for the same edits on the same place, as before and after a reload.
    result: Result


class _Missed(Value):
    """A task's results for the modules that were loaded behind the import hook's back."""

    results: list[Result]
    seen: set[str]  # The task's `seen` from before they were looked for.


def results() -> list[Result]:
    """The results for all that is installed, and then for what is scheduled but not installed."""
    # These are found first, since looking at a lazy module loads it, which may install more.
    missed_by_task = {}
    for task in scheduler.scheduled():
        if not task.is_starting:
            seen = task.seen
            missed_by_task[task] = _Missed(omissions.left_stock(task), seen)
    return transaction.at_one_moment(partial(_all_results, missed_by_task))


def _still_missed(task: Task, missed: _Missed | None) -> list[Result]:
    """The results in `missed`, without those that another thread is installing or has installed."""
    if missed is None or task.is_starting:
        return []
    reached_since = task.seen - missed.seen
    return [
        result for result in missed.results if result.target.partition(":")[0] not in reached_since
    ]


def _all_results(missed_by_task: dict[Task, _Missed]) -> list[Result]:
    """The results for the installed changes, and for the tasks' failed and pending targets."""
    found = _installed_results()
    # A target is listed once: as displaced, or else as failed, or else as pending.
    displaced = {
        (result.transform, result.target) for result in found if result.outcome == Outcome.FOREIGN
    }
    for task in scheduler.scheduled():
        if task.is_new:
            continue
        failures = [*task.failures.values(), *_still_missed(task, missed_by_task.get(task))]
        for failure in failures:
            if (failure.transform, failure.target) not in displaced:
                found.append(failure)
        failed_targets = {failure.target for failure in failures}
        for pending in scheduler.pending_results(task):
            if pending.target not in failed_targets:
                found.append(pending)
    return found


def installed_results() -> list[Result]:
    """A result for each installed change, the oldest first.

    A change that was displaced and then installed again, as after a reload, is listed once.
    """
    return transaction.at_one_moment(_installed_results)


def _installed_results() -> list[Result]:
    """`installed_results`, with no guard against another thread's commit."""
    rows: list[_Row] = []
    for live, function_record in registry.installed():
        rows += _function_rows(live, function_record)
    for binding_record in registry.binding_records():
        rows += _binding_rows(binding_record)

    by_identity: dict[object, Result] = {}
    for row in sorted(rows, key=lambda row: row.number):
        # A row that is still in force replaces an earlier row for the same edits and place.
        is_displaced = row.result.outcome == Outcome.FOREIGN
        if row.identity not in by_identity or not is_displaced:
            by_identity[row.identity] = row.result
    return list(by_identity.values())


def _function_rows(live: FunctionType, record: FunctionRecord) -> Iterator[_Row]:
    """The rows for a function's own changes, and for those of each of its variants."""
    notes: tuple[str, ...] = ()
    if fronts.why_displaced(live, record) is None:
        notes = fronts.notes_on_new_wrappers(live, record)

    def rows(
        subject: Subject, layers: tuple[Layer, ...], place: object, why_hidden: str | None = None
    ) -> Iterator[_Row]:
        for index, layer in enumerate(layers):
            displacement = fronts.why_displaced(live, record, layer.change.reexport) or why_hidden
            yield _row(subject, layers[:index], layer, place, displacement, notes)

    # Rows with the same place and edits are merged. The place is the target, so that a function
    # is merged with its successor after a reload. But all closures from one `def` share a target,
    # so each closure is a place of its own.
    is_closure = "<locals>" in record.function.qualname
    place = live if is_closure else record.function.target
    yield from rows(Subject(record.function), record.layers, place)
    for variant in record.variants():
        on_instance = Subject(record.function)
        on_instance.beneath = record.layers
        why_hidden = None
        if variant.instance_class is not None:
            why_hidden = fronts.why_hidden_in(variant.instance_class, live, record)
        yield from rows(on_instance, variant.layers, variant, why_hidden)


def _binding_rows(record: BindingRecord) -> Iterator[_Row]:
    """A row for each change on a binding, except those whose installation is not finished."""
    # Imported here, since few processes change a binding.
    from rewriter.runtime.install.bindings import live_binding

    subject = Subject(record.binding)
    displacement = live_binding.why_displaced(record)
    for index, layer in enumerate(record.layers):
        if not registry.is_provisional(layer.change):
            yield _row(subject, record.layers[:index], layer, record.binding.target, displacement)


def _row(
    subject: Subject,
    earlier: tuple[Layer, ...],
    layer: Layer,
    place: object,
    displacement: str | None,
    later_notes: tuple[str, ...] = (),
) -> _Row:
    """The row for one layer. `earlier` are the subject's layers beneath it.

    `place` is what the layer changes: a target, one closure or a variant. `displacement` says why
    the layer no longer runs, and is None if it still runs. `later_notes` tell of what has happened
    since it was installed.
    """
    change, step = layer.change, layer.step
    if not step.is_made:
        outcome, reason = Outcome.NOT_NEEDED, step.reason
    elif displacement:
        outcome, reason = Outcome.FOREIGN, displacement
    else:
        outcome, reason = Outcome.APPLIED, step.reason
    result = Result(
        transform=change.transform.name,
        target=str(subject.definition.target),
        outcome=outcome,
        reason=reason,
        notes=tuple(dict.fromkeys(step.notes + change.remarks + later_notes)),
        revision=subject.revision(earlier, (layer,)),
    )
    return _Row(number=change.number, identity=(place, change.part.edits), result=result)
