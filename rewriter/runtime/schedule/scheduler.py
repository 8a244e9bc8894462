"""The schedule of this process, which installs transforms as their modules and phases come.

`_advance` installs whatever is due, and has each task note what it still waits for. It is called by
`schedule` and `run_phase`, when a watched module has run, and when a postponed task is resumed.
"""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType

from rewriter.errors import RewriteError, UnreadyError
from rewriter.locate import Installed
from rewriter.model import (
    AT_IMPORT,
    Outcome,
    Report,
    Result,
    Target,
    Transform,
    as_regex,
    fits_glob,
)
from rewriter.planning.decision import Decision
from rewriter.planning.planner import validate
from rewriter.planning.subject import Change
from rewriter.runtime.install import installer, registry, transaction, undo
from rewriter.runtime.schedule import import_stack
from rewriter.runtime.schedule.file_hook import FileHook
from rewriter.runtime.schedule.import_hook import Watcher
from rewriter.runtime.schedule.scheduled_planner import ScheduledPlanner, is_installed
from rewriter.runtime.schedule.task import Task

_MakePlanner = Callable[[], ScheduledPlanner]

_tasks: dict[Transform, Task] = {}
_open_phases = {AT_IMPORT}  # The default phase, and those that `run_phase` has announced.
registry.claim_names(_tasks)


class _OvertakenError(Exception):
    """Another thread has advanced or cancelled a task, so the present commit is out of date."""


def schedule(asked: list[Task]) -> Report:
    """Add tasks to the schedule, and install what is due. If that raises, they are cancelled.

    A transform that is scheduled already keeps its old task. Neither an error nor undoing the
    report cancels that task.
    """
    for task in asked:
        validate(task.transform)
    installer.check_names_and_order([task.transform for task in asked])

    def add_and_install() -> Report:
        """Add the tasks and install them. The report's `undo` cancels those that were new."""
        tasks = _add(asked)
        new = [task for task in tasks if task in asked]  # The others were scheduled before.
        return _install_in_loaded(tasks, cancelled_on_undo=new)

    def cancel_unless_installed() -> None:
        """The clean-up. A task that is still `is_new` was added, but installing it has raised."""
        unfinished = [task for task in asked if task.is_new and _is_scheduled(task)]
        if unfinished:
            _cancel(unfinished)

    return transaction.run_with_clean_up(add_and_install, cancel_unless_installed)


@transaction.atomic
def _add(asked: list[Task]) -> list[Task]:
    """Schedule and watch for these tasks. Returns the task that each transform has from now on."""
    _keep_schedule()
    tasks = [_tasks.setdefault(task.transform, task) for task in asked]
    _update_watcher()  # Before installing, or a module that another thread imports could be missed.
    return list(dict.fromkeys(tasks))


def run_phase(name: str) -> Report:
    """Open a phase, and install what was waiting for it. If that fails, it is closed again.

    There are two steps, since installing imports modules, and so cannot hold the lock that opening
    needs. In between, the phase's tasks have `is_starting` set, by which the clean-up knows them.
    """
    started: list[Task] = []  # The phase's tasks, if it is this call that has opened the phase.

    @transaction.atomic
    def open_phase() -> list[Task]:
        """Open the phase and return its tasks. If it was closed, they are added to `started`."""
        tasks = [task for task in scheduled() if task.transform.phase == name]
        if name not in _open_phases:
            transaction.on_failure(partial(_open_phases.discard, name))
            _open_phases.add(name)
            transaction.on_failure(started.clear)
            started.extend(tasks)
        for task in started:
            task.set_fields(is_starting=True)
        _update_watcher()
        return tasks

    def open_and_install() -> Report:
        # Only the call that has opened the phase can undo it.
        return _install_in_loaded(open_phase(), cancelled_on_undo=started)

    @transaction.atomic
    def close_unless_installed() -> None:
        """The clean-up. Close the phase if installing has raised, and left a task starting."""
        unfinished = [task for task in started if task.is_starting and _is_scheduled(task)]
        if unfinished:
            _open_phases.discard(name)
        for task in unfinished:
            task.set_fields(is_starting=False)

    return transaction.run_with_clean_up(open_and_install, close_unless_installed)


@contextmanager
def isolated() -> Iterator[list[Transform]]:
    """On exit, cancel what was scheduled inside, and close the phases that were opened inside.

    The value of the `with` is the list of transforms that were scheduled before.
    """
    earlier = scheduled()
    earlier_phases = set(_open_phases)
    try:
        yield [task.transform for task in earlier]
    finally:
        _open_phases.intersection_update(earlier_phases)
        _cancel([task for task in scheduled() if task not in earlier])


@transaction.atomic
def scheduled() -> list[Task]:
    return list(_tasks.values())


@transaction.atomic
def _is_scheduled(task: Task) -> bool:
    return task in _tasks.values()


def is_phase_open(task: Task) -> bool:
    return task.transform.phase in _open_phases


def pending_results(task: Task) -> list[Result]:
    """A result for each target that a task still waits for."""
    name = task.transform.name
    return [
        Result(name, str(target), Outcome.PENDING, f"waits for {_awaited(task, target)}")
        for target in task.pending
    ]


def _awaited(task: Task, target: Target) -> str:
    """What a pending target waits for, in words that follow "waits for"."""
    if not is_phase_open(task):
        return f"the phase {task.transform.phase}"
    if task.awaited_import is not None:
        return f"the import of {task.awaited_import} to return"
    if target.is_glob and any(fits_glob(module, target.module) for module in task.seen):
        return "another module: those so far have no such definition"
    return f"the import of {target.module}"


def new_planner(
    just_run: str | None = None, unlisted: dict[str, ModuleType] | None = None
) -> ScheduledPlanner:
    """A planner for all loaded modules, or for `just_run`, the module that has just run.

    `unlisted` has that module by name, if it is not in `sys.modules`.
    """
    return ScheduledPlanner(just_run, _watcher.running, Installed(unlisted))


def _install_in_loaded(tasks: list[Task], cancelled_on_undo: list[Task]) -> Report:
    """Install these tasks in the modules that are loaded, for `schedule` or `run_phase`.

    The same commit clears the tasks' flags `is_starting` and `is_new`, which tells the caller's
    clean-up that nothing is to be taken back.

    Undoing the returned report cancels the tasks in `cancelled_on_undo`.
    """

    @transaction.atomic
    def end_start() -> None:
        for task in tasks:
            task.set_fields(is_starting=False, is_new=False)

    decisions = _advance(tasks, new_planner, also=end_start)
    end_start()  # If nothing was due, there has been no commit.
    # "applies" means that the module is not loaded yet. Such a target is listed as pending below.
    results = [
        decision.result for decision in decisions if decision.result.outcome != Outcome.APPLIES
    ]
    for task in tasks:
        results += pending_results(task)
    return Report(results, partial(_cancel, cancelled_on_undo))


def _cancel(tasks: list[Task]) -> None:
    """Remove what these tasks have installed, and take them off the schedule, in one commit."""
    while True:  # Until no other thread installs more of them meanwhile.
        changes = _changes_of(tasks)
        with suppress(_OvertakenError):
            undo.remove(changes, also=partial(_unschedule, tasks, changes))
            return


def _changes_of(tasks: list[Task]) -> list[Change]:
    return [change for task in tasks for change in task.changes]


def _unschedule(tasks: list[Task], removed: list[Change]) -> None:
    """Take tasks off the schedule, within the commit that removes their changes, `removed`.

    If another thread has installed more of them since, this raises, and `_cancel` starts again.
    """
    if _changes_of(tasks) != removed:
        raise _OvertakenError
    _keep_schedule()
    _set_schedule({transform: task for transform, task in _tasks.items() if task not in tasks})


def _keep_schedule() -> None:
    """If the transaction fails, have the present tasks scheduled and watched for again."""
    transaction.on_failure(partial(_set_schedule, dict(_tasks)))


def _set_schedule(tasks: dict[Transform, Task]) -> None:
    """Make these the scheduled tasks, and have the hooks watch their modules."""
    _tasks.clear()  # In place, since the registry has this dict too.
    _tasks.update(tasks)
    _update_watcher()


def _on_module_loaded(module: str, unlisted: dict[str, ModuleType]) -> None:
    """Install what is due in a module that has just run. For `unlisted`, see `new_planner`."""
    _advance(scheduled(), partial(new_planner, module, unlisted))


def _on_file_run(path: str, modules: list[str], imported_as: str | None) -> None:
    """Warn if the file at `path` is about to run as a stock copy of one of these modules."""
    from rewriter.runtime.schedule import stock_copies

    for task in scheduled():
        stock_copies.tell_of_run(task, path, modules, imported_as, is_phase_open(task))


_watcher = Watcher(_on_module_loaded)
file_hook = FileHook(_watcher, _on_file_run)


@transaction.atomic
def _update_watcher() -> None:
    """Have the hooks watch the tasks' modules, or remove the hooks if there are none."""
    modules = {name for task in scheduled() for name in task.watched}
    if not modules:
        _watcher.stop()
        file_hook.stop()
        return
    # A package's import is the moment to report a module that it has lost. See `_is_due`.
    packages = {name.partition(".")[0] for name in modules}
    _watcher.start(_name_test(modules | packages))
    file_hook.start(modules)


def _name_test(names: set[str]) -> Callable[[str], bool]:
    """A function that tells whether a module's name fits any of these names and globs.

    Every import in the process is tested, so it is a lookup, and one expression for all globs.
    """
    globs = [name for name in names if "*" in name]
    if not globs:
        return names.__contains__
    any_glob = re.compile("|".join(map(as_regex, globs)))
    # `as_regex` matches a name with a dot appended: "a.b." for the module `a.b`.
    return lambda module: module in names or bool(any_glob.fullmatch(f"{module}."))


def _advance(
    tasks: list[Task],
    make_planner: _MakePlanner,
    only_warns: bool = False,
    also: Callable[[], None] | None = None,
) -> list[Decision]:
    """Install these tasks in the modules that are due, and return the tasks' decisions.

    Other pending tasks on the same modules are planned and updated with them. `only_warns` makes
    drift a warning for every task. `also` is called within the commit, if anything is due.
    """
    names = {task.transform.name for task in tasks}
    while True:  # Until no other thread cancels one of the batch meanwhile.
        planner = make_planner()
        due = [task for task in tasks if is_phase_open(task) and _is_due(task, planner)]
        if not due:
            return []
        batch = _Batch(_with_others_on_same_modules(due), make_planner, only_warns, also)
        with suppress(_OvertakenError):
            decisions = batch.install()
            return [decision for decision in decisions if decision.result.transform in names]


class _Batch:
    """Tasks that are planned together, and installed and updated in one commit."""

    def __init__(
        self,
        tasks: list[Task],
        make_planner: _MakePlanner,
        only_warns: bool,
        also: Callable[[], None] | None,
    ) -> None:
        """With `only_warns`, no task's drift raises. `also` is called within the commit."""
        self.tasks = tasks  # A task that is postponed is taken out.
        self.make_planner = make_planner
        self.also = also
        # The names of the transforms whose drift is only warned of.
        self.tolerated = {task.transform.name for task in tasks if task.only_warns or only_warns}
        self.seen_before = {task: task.seen for task in tasks}  # See `_news_for`.
        planner = make_planner()
        self.due_modules = {task: _due_modules(task, planner) for task in tasks}

    def install(self) -> list[Decision]:
        """Install the tasks, and return the decisions.

        If installing raises, a job is ended. Outside a job, each transform that did not fit loses
        what it has installed earlier, so that it is not left half applied, and the error goes on.
        """
        has_bindings = any(part.rebinds for task in self.tasks for part in task.transform.parts)
        try:
            if has_bindings:  # Only those may have to wait for an import that is under way.
                decisions = self._install_or_postpone()
            else:
                decisions = self._install_with(self.make_planner)
        except RewriteError as error:
            for task in self.tasks:
                if task.stop_job is not None:
                    task.stop_job(error)
                if task.transform.name in error.transforms:
                    task.withdraw()
            raise
        for task in self.tasks:
            task.after_commit(task.own(decisions))
        return decisions

    def _install_with(self, make_planner: _MakePlanner) -> list[Decision]:
        """Plan and install the tasks' transforms, and update the tasks in the same commit."""
        transforms = [task.transform for task in self.tasks]
        return installer.install(transforms, make_planner, self.tolerated, self._update_tasks)

    def _update_tasks(self, decisions: list[Decision]) -> None:
        """Have the tasks note these decisions. It runs within the commit that installs them.

        If another thread has cancelled one of the tasks, this raises, so that nothing is installed.
        """
        if not all(map(_is_scheduled, self.tasks)):
            raise _OvertakenError
        _keep_schedule()
        for task in self.tasks:
            task.update(_news_for(task, decisions, self.seen_before[task]))
        for task, modules in self.due_modules.items():  # The postponed tasks too.
            task.set_fields(seen=task.seen | modules)
        _update_watcher()
        if self.also is not None:
            self.also()

    def _install_or_postpone(self) -> list[Decision]:
        """Install the tasks, but postpone those whose bindings need a half-imported module.

        Say that `import app` has led to `import lib`, and an `assign` in `lib` imports from `app`.
        That can only work once the import of `app` has returned. Some such tasks are known by their
        `imports=`. The others show by failing, and then the rest are tried again without them.
        """
        unfinished = import_stack.unfinished_imports()
        planner = self.make_planner()
        for task in list(self.tasks):
            if planner.must_wait(task.transform, [spec.name for spec in unfinished]):
                self._postpone(task, outermost_import=unfinished[-1])

        def make_waiting_planner() -> ScheduledPlanner:
            """A planner that raises `UnreadyError` if new code fails while an import is open."""
            waiting_planner = self.make_planner()
            waiting_planner.can_wait = bool(unfinished)
            return waiting_planner

        with import_stack.as_if_returned(planner.just_run):
            while True:
                try:
                    return self._install_with(make_waiting_planner)
                except UnreadyError as error:
                    (name,) = error.args  # The name of the transform that has to wait.
                    unready = next(task for task in self.tasks if task.transform.name == name)
                    self._postpone(unready, outermost_import=unfinished[-1])

    def _postpone(self, task: Task, outermost_import: ModuleSpec) -> None:
        """Take a task out of the batch, and try it again when the outermost import returns.

        By then the imports that are nested in that one have returned too.
        """
        self.tasks.remove(task)
        task.awaited_import = outermost_import.name
        resume = partial(_resume, task, outermost_import.name, self.make_planner)
        import_stack.on_return(outermost_import, resume)


def _is_due(task: Task, planner: ScheduledPlanner) -> bool:
    """Whether a task has work now: a module to rewrite, or a missing module to report."""
    if any(planner.due_modules(glob) for glob in task.watched):
        return True
    # A module that an upgrade has removed is never imported. Its package still is, and that is
    # the moment to report it.
    for part in task.transform.parts:
        is_package_due = any(planner.due_modules(target.package) for target in part.targets)
        if is_package_due and not any(map(_may_be_imported, part.targets)):
            return True
    return False


def _may_be_imported(target: Target) -> bool:
    """Whether a target's module is installed, or may be generated later, as with `**`."""
    return target.is_open_ended or is_installed(target.module)


def _due_modules(task: Task, planner: ScheduledPlanner) -> set[str]:
    return {module for glob in task.watched for module in planner.due_modules(glob)}


def _with_others_on_same_modules(due: list[Task]) -> list[Task]:
    """The `due` tasks and the pending tasks that share a module with them, in schedule order.

    A due task may also target a module that is not loaded yet, and is checked against its source.
    That check has to see the edits that earlier tasks will have made there.
    """
    modules = {name for task in due for name in task.watched if "*" not in name}
    batch = []
    for task in scheduled():
        is_waiting = is_phase_open(task) and task.pending
        if task in due or (is_waiting and modules & task.watched):
            batch.append(task)
    return batch


def _news_for(task: Task, decisions: list[Decision], seen_before: set[str]) -> list[Decision]:
    """The task's own among a batch's decisions, without those that are out of date.

    Say that the plan found `lib.b` not loaded, and only checked its source. Another thread may have
    imported `lib.b` since, and installed the task there. Then that decision is dropped, or it would
    make the target pending again. `seen_before` is the task's `seen` from before the planning.
    """
    imported_since = task.seen - seen_before
    news = []
    for decision in task.own(decisions):
        was_only_checked = decision.result.outcome == Outcome.APPLIES
        is_outdated = was_only_checked and decision.target.module in imported_since
        if not is_outdated:
            news.append(decision)
    return news


def _resume(task: Task, returned: str, make_planner: _MakePlanner) -> None:
    """Install a postponed task, since the import of the module `returned` is over.

    `make_planner` is the one from when the task was postponed. Its planners' `just_run` is the
    module that the task was due in then, or None if that was within `schedule` or `run_phase`.
    """
    task.awaited_import = None
    planner = make_planner()
    due_module = planner.just_run
    is_due_module_gone = due_module is not None and not planner.library.loaded(due_module)
    if task not in scheduled() or is_due_module_gone:
        return  # It was cancelled meanwhile, or the import of its module has failed.
    # If the import is failing, its own error explains more, so our drift is only a warning.
    has_import_failed = returned not in sys.modules  # Python removes a module that has raised.
    try:
        with import_stack.as_if_returned(returned):
            _advance([task], make_planner, only_warns=has_import_failed)
    except BaseException as error:
        # The task's modules stay loaded, so no later import tries again. Keep it for `status()`.
        if isinstance(error, RewriteError):
            task.fail(str(error))
        else:
            task.fail(f"{type(error).__name__} cut its installation short")
        raise
