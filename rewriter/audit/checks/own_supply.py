"""Whether the project itself gives a library what one of its uses needs.

After `lib.old = lib.new`, a read of `lib.old` works on any release. And after `lib.f = mine`, a
call of `lib.f` no longer meets the library's parameters.
"""

from collections import defaultdict

from rewriter.audit.checks.context import Context
from rewriter.audit.checks.lookup import Found
from rewriter.audit.reading.paths import Hop, Path, is_vague
from rewriter.audit.sites.site import Call, Form, Import, OwnFunction, Patch, Use


def is_supplied(use: Use, context: Context) -> bool:
    """Whether a patch that may have run before a use sets the name that the use reads or calls."""
    paths = [use.path]
    if isinstance(use, Import):  # A module above it may be the project's stand-in.
        paths = [use.path[:length] for length in range(1, len(use.path) + 1)]
    elif isinstance(use, Call):
        paths += [(*use.path, "__init__"), (*use.path, "__call__")]
    by_name = context.shared(_patches_by_name)
    for path in paths:
        for patch in by_name.get(path[-1], ()):
            # A patch that reads a missing name first fails itself.
            may_have_run = isinstance(use, Call) or not patch.is_read
            if patch.is_temporary and patch.place.file != use.place.file:
                continue  # A test's mock does nothing for the program.
            if isinstance(use, Call) and _is_in_wrapper(use, patch):
                continue
            if may_have_run and not _comes_after(patch, use) and _is_same(patch, path, context):
                return True
    return False


def _patches_by_name(context: Context) -> dict[object, list[Patch]]:
    by_name: dict[object, list[Patch]] = defaultdict(list)
    for patch in context.sites.patches:
        if patch.form in (Form.SET, Form.MODULE):
            by_name[patch.path[-1]].append(patch)
    return by_name


def _is_in_wrapper(call: Call, patch: Patch) -> bool:
    """Whether a call stands in what a patch installs, and so is one of the saved original."""
    installed = (alternative.replacement for alternative in patch.alternatives)
    return any(each.has(call.place) for each in installed if isinstance(each, OwnFunction))


def _comes_after(patch: Patch, use: Use) -> bool:
    """Whether a patch stands in the code that runs only once the use has."""
    start = use.reach.start
    if patch.place.file != start.file:
        return False
    return start.line <= patch.place.line <= use.reach.last_line


def _is_same(patch: Patch, path: Path, context: Context) -> bool:
    """Whether a patch may set what a path reads, given that both end in the same name."""
    if patch.path == path or is_vague(patch.path):
        return True
    patched, read = context.then.find(patch.path), context.then.find(path)
    if patched.name == read.name:
        return True
    return _is_inherited_from(read, patched) or Hop.INSTANCE in patch.path


def _is_inherited_from(read: Found, patched: Found) -> bool:
    """Whether both are attributes of classes, and have one definition."""
    return bool(patched.name.container) and read.home is not None and read.home == patched.home
