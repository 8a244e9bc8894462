"""`rewriter list`"""

import argparse

from rewriter.commands import options as shared
from rewriter.commands import output
from rewriter.errors import RewriteError
from rewriter.loading import configuration, providers, specs
from rewriter.model import Transform


def configure(parser: argparse.ArgumentParser) -> None:
    shared.add_transforms(parser)
    shared.add_format(parser)


def run(options: argparse.Namespace) -> int:
    transforms = specs.load(options.transforms or configuration.configured()) or _known()
    defaults = providers.defaults()
    if options.format == "json":
        output.print_json([_as_json(each, each in defaults) for each in transforms])
    else:
        rows = (
            (
                "" if index else transform.name,
                "\n".join(map(str, part.targets)),
                " ".join(part.requires) or "any",
                "" if index else "yes" if transform in defaults else "no",
            )
            for transform in transforms
            for index, part in enumerate(transform.parts)
        )
        output.print_table(("Transform", "Targets", "Requires", "Default"), rows)
    return 0


def _as_json(transform: Transform, is_default: bool) -> dict[str, object]:
    requires = [*dict.fromkeys(each for part in transform.parts for each in part.requires)]
    names = {"transform": transform.name, "targets": list(map(str, transform.targets))}
    return {**names, "requires": requires, "default": is_default}


def _known() -> list[Transform]:
    """The shipped transforms, and those that other packages offer."""
    transforms = []
    for name in providers.names():
        try:
            transforms.append(providers.by_name(name))
        except RewriteError as error:
            output.say(f"rewriter: {error}")
    return list({transform.name: transform for transform in transforms}.values())
