"""`rewriter list`: transforms with their targets and the releases that they require."""

import argparse

from rewriter.commands import options as shared
from rewriter.commands import output
from rewriter.errors import RewriteError
from rewriter.loading import configuration, providers, specs
from rewriter.model import Transform

_HEADINGS = ("Transform", "Targets", "Requires", "Default")


def configure(parser: argparse.ArgumentParser) -> None:
    shared.add_transforms(parser)
    shared.add_format(parser)


def run(options: argparse.Namespace) -> int:
    """Print a table or JSON of some transforms, and return the exit status 0.

    They are the transforms on the command line, or else those in pyproject.toml, or else all that
    are shipped or that other packages offer.
    """
    named = options.transforms or configuration.configured()
    transforms = specs.load(named) or _load_all_offered()
    defaults = providers.defaults()
    if options.format == "json":
        output.print_json(
            [_as_json(transform, is_default=transform in defaults) for transform in transforms]
        )
    else:
        rows: list[list[str]] = []
        for transform in transforms:
            rows += _table_rows(transform, is_default=transform in defaults)
        output.print_table(_HEADINGS, rows)
    return 0


def _load_all_offered() -> list[Transform]:
    """Load the shipped transforms and those of other packages. Report and skip any that fails."""
    by_name: dict[str, Transform] = {}
    for name in providers.names():
        try:
            transform = providers.by_name(name)
        except RewriteError as error:
            output.say(f"rewriter: {error}")
        else:
            by_name[transform.name] = transform
    return list(by_name.values())


def _table_rows(transform: Transform, *, is_default: bool) -> list[list[str]]:
    """A table row for each part of a transform. Only the first has the name and "Default" cells.

    `is_default` says whether `rewrite(function)` applies the transform when it is given none.
    """
    default = "yes" if is_default else "no"
    rows: list[list[str]] = []
    for part in transform.parts:
        targets = "\n".join(str(target) for target in part.targets)
        requires = " ".join(part.requires) or "any"
        is_first_part = not rows
        if is_first_part:
            rows.append([transform.name, targets, requires, default])
        else:
            rows.append(["", targets, requires, ""])
    return rows


def _as_json(transform: Transform, *, is_default: bool) -> dict[str, object]:
    """A transform as an object of `--format json`, with its parts' requirements merged."""
    requirements = [requirement for part in transform.parts for requirement in part.requires]
    return {
        "transform": transform.name,
        "targets": [str(target) for target in transform.targets],
        "requires": list(dict.fromkeys(requirements)),
        "default": is_default,
    }
