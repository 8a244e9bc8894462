"""A site's target as a `Transform` would name it, such as "lib.core:Runner.step"."""

from rewriter.audit.checks.lookup import Found, Lookup, What
from rewriter.audit.reading.paths import WILD, Computed, Entry, Path, Step, is_on_instance
from rewriter.audit.sites.site import Form, Import, Patch, Site
from rewriter.model import Target


def target_name(site: Site, path: Path, lookup: Lookup) -> str:
    """The release says where a module's name ends. "?.step" is on an object of unknown class."""
    is_module_patch = isinstance(site, Patch) and site.form is Form.MODULE
    if is_module_patch or (isinstance(site, Import) and not site.takes_name):
        return ".".join(map(_spelled, path))
    found = lookup.find(path)
    if not found.name.module:
        is_swap = isinstance(site, Patch) and site.form is Form.CLASS_SWAP
        return f"?.{'__class__' if is_swap else _spelled(path[-1]) or WILD}"
    if found.is_there:
        return _joined(found.name.module, [found.name.spelled])
    return _name_of_missing(path, found, lookup)


def _name_of_missing(path: Path, found: Found, lookup: Lookup) -> str:
    """As much of the name as the release has, and then the rest as the project spells it."""
    holder = lookup.find(path[: max(found.depth - 1, 1)])
    start: Target = holder.name
    if holder.home and (holder.what is What.CLASS or is_on_instance(path)):
        start = holder.home
    module = start.module
    steps = [step for step in (start.spelled, *map(_spelled, path[holder.depth :])) if step]
    if holder.what in (What.MODULE, What.UNAVAILABLE):
        # No release can tell which of the missing steps were modules, so convention has to.
        steps_of_name = 2 if isinstance(path[-1], Entry) else 1
        while len(steps) > steps_of_name and _looks_like_a_module(steps[0]):
            module = f"{module}.{steps.pop(0)}"
    return _joined(module, steps)


def _looks_like_a_module(step: str) -> bool:
    return not step.startswith("[") and step.replace(WILD, "a").islower()


def _spelled(step: Step) -> str:
    """A step's text in a target. It is empty for a step that names nothing."""
    match step:
        case str(name) | Computed(name):
            return name
        case Entry(key):
            return f"[{WILD if key is None else key}]"
    return ""


def _joined(module: str, steps: list[str]) -> str:
    name = "".join(step if step.startswith("[") else f".{step}" for step in steps if step)
    return f"{module}:{name.removeprefix('.')}" if name else module
