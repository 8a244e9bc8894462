"""What is in force in this process, found by looking at the live objects."""

from collections.abc import Iterator
from functools import partial
from types import FunctionType

from rewriter.model import Outcome, Result, Value
from rewriter.planning.subject import Layer, Subject
from rewriter.runtime.install import registry, transaction
from rewriter.runtime.install.functions import fronts
from rewriter.runtime.install.registry import BindingRecord, FunctionRecord, VariantRecord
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
    # This comes first, since looking at a lazy module loads it, which may install more.
    missed_by_task = _find_missed_modules()
    return transaction.at_one_moment(partial(_all_results, missed_by_task))


def _find_missed_modules() -> dict[Task, _Missed]:
    """For each task, the results for modules that are loaded, but that it never got to change."""
    missed_by_task = {}
    for task in scheduler.scheduled():
        if task.is_starting:
            continue  # Another thread is about to install it in the loaded modules.
        seen_before = task.seen
        missed_by_task[task] = _Missed(omissions.left_stock(task), seen_before)
    return missed_by_task


def _all_results(missed_by_task: dict[Task, _Missed]) -> list[Result]:
    """The results for the installed changes, and for the tasks' failed and pending targets."""
    found = _installed_results()
    displaced = [result for result in found if result.outcome == Outcome.FOREIGN]
    for task in scheduler.scheduled():
        if not task.is_new:  # A task is listed only once its call of `schedule` has succeeded.
            found += _task_results(task, missed_by_task.get(task), displaced)
    return found


def _task_results(task: Task, missed: _Missed | None, displaced: list[Result]) -> list[Result]:
    """The results for a task's targets that have failed, and then for those that still wait.

    `missed` has its failures in modules that the import hook did not see. No target is listed
    twice: a failure is left out if it is among the `displaced` results, which the caller lists, and
    a failed target is not also pending.
    """
    listed_already = {(result.transform, result.target) for result in displaced}
    failures = [*task.failures.values(), *_still_missed(task, missed)]
    failed_targets = {failure.target for failure in failures}
    unlisted_failures = [
        failure for failure in failures if (failure.transform, failure.target) not in listed_already
    ]
    pending = [
        result for result in scheduler.pending_results(task) if result.target not in failed_targets
    ]
    return unlisted_failures + pending


def _still_missed(task: Task, missed: _Missed | None) -> list[Result]:
    """Those results in `missed` that are still true.

    They say that a module was left stock, and were found a moment ago without the lock. Another
    thread may since have installed the task in that module, or have begun to.
    """
    if missed is None or task.is_starting:
        return []
    modules_reached_since = task.seen - missed.seen
    still_true = []
    for result in missed.results:
        module, _, _ = result.target.partition(":")
        if module not in modules_reached_since:
            still_true.append(result)
    return still_true


def installed_results() -> list[Result]:
    """A result for each installed change, the oldest first.

    A change that was displaced and then installed again, as after a reload, is listed once.
    """
    return transaction.at_one_moment(_installed_results)


def _installed_results() -> list[Result]:
    """`installed_results`, for a caller that sees to it that no other thread commits meanwhile."""
    rows: list[_Row] = []
    for live, function_record in registry.installed():
        rows += _function_rows(live, function_record)
        for variant in function_record.variants():
            rows += _variant_rows(live, function_record, variant)
    for binding_record in registry.binding_records():
        rows += _binding_rows(binding_record)
    return _merge_repeats(rows)


def _merge_repeats(rows: list[_Row]) -> list[Result]:
    """The rows' results, the oldest first, with one result for the same edits on the same place.

    After a reload, a scheduled change is `foreign` on the old function and `applied` on the new
    one. The user is told only that it is applied.
    """
    by_identity: dict[object, Result] = {}
    for row in sorted(rows, key=lambda row: row.number):
        is_displaced = row.result.outcome == Outcome.FOREIGN
        if row.identity not in by_identity or not is_displaced:
            by_identity[row.identity] = row.result
    return list(by_identity.values())


def _function_rows(live: FunctionType, record: FunctionRecord) -> Iterator[_Row]:
    """A row for each of a function's own changes."""
    # Rows with the same place and edits are merged. The place is the target, so that a function
    # is merged with its successor after a reload. But all closures from one `def` share a target,
    # so each closure is a place of its own.
    is_closure = "<locals>" in record.function.qualname
    place = live if is_closure else record.function.target
    subject = Subject(record.function)
    notes = _notes_on_new_wrappers(live, record)
    for index, layer in enumerate(record.layers):
        displacement = fronts.why_displaced(live, record, layer.change.reexport)
        yield _row(subject, record.layers[:index], layer, place, displacement, notes)


def _variant_rows(
    live: FunctionType, record: FunctionRecord, variant: VariantRecord
) -> Iterator[_Row]:
    """A row for each change that one instance has of the method `live`, whose record is `record`.

    Such a change stops running if the method is displaced, or if the instance's class gets another
    method that hides the inherited one.
    """
    subject = Subject(record.function)
    subject.beneath = record.layers  # The instance's changes lie on top of those of its class.
    notes = _notes_on_new_wrappers(live, record)
    why_hidden = None
    if variant.instance_class is not None:
        why_hidden = fronts.why_hidden_in(variant.instance_class, live, record)
    for index, layer in enumerate(variant.layers):
        displacement = fronts.why_displaced(live, record, layer.change.reexport) or why_hidden
        yield _row(subject, variant.layers[:index], layer, variant, displacement, notes)


def _notes_on_new_wrappers(live: FunctionType, record: FunctionRecord) -> tuple[str, ...]:
    """Notes on wrappers that were put around a rewritten function, unless it is displaced."""
    if fronts.why_displaced(live, record) is not None:
        return ()
    return fronts.notes_on_new_wrappers(live, record)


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
    notes = step.notes + change.remarks + later_notes
    result = Result(
        transform=change.transform.name,
        target=str(subject.definition.target),
        outcome=outcome,
        reason=reason,
        notes=tuple(dict.fromkeys(notes)),  # Each note once.
        revision=subject.revision(earlier, (layer,)),  # The texts for the result's diff.
    )
    return _Row(number=change.number, identity=(place, change.part.edits), result=result)
