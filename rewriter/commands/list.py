"""`rewriter list`"""

import argparse

from rewriter import configuration, providers, selection
from rewriter.commands import options as shared
from rewriter.commands import output
from rewriter.errors import RewriteError
from rewriter.transform import Transform, targets


def configure(parser: argparse.ArgumentParser) -> None:
    shared.add_transforms(parser)
    shared.add_format(parser)


def run(options: argparse.Namespace) -> int:
    transforms = selection.load(options.transforms or configuration.configured()) or _known()
    defaults = providers.defaults()
    rows = [
        (
            transform.name,
            [str(target) for target in targets(transform)],
            [*dict.fromkeys(text for part in transform._parts for text in part._requires)],
            transform in defaults,
        )
        for transform in transforms
    ]
    if options.format == "json":
        keys = ("transform", "targets", "requires", "default")
        output.print_json([dict(zip(keys, row, strict=True)) for row in rows])
    else:
        output.print_table(
            ("Transform", "Targets", "Requires", "Default"),
            (
                (name, "\n".join(places), "\n".join(requires) or "any", "yes" if default else "no")
                for name, places, requires, default in rows
            ),
        )
    return 0


def _known() -> list[Transform]:
    """The shipped transforms, and those that other packages offer."""
    transforms = selection.load(providers.shipped().TRANSFORMS)
    for name in sorted(providers.offered()):
        try:
            transforms.append(providers.by_name(name))
        except RewriteError as error:
            output.say(f"rewriter: {error}")
    return list({transform.name: transform for transform in transforms}.values())
