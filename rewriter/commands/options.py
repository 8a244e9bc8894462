"""The arguments that several commands share."""

import argparse
from dataclasses import dataclass

from rewriter.loading import configuration, providers, specs
from rewriter.model import Transform


@dataclass(frozen=True)
class ChosenTransforms:
    """The transforms that a command works on."""

    transforms: list[Transform]
    asked_by_name: bool  # False if the user has named none, and so gets all that are shipped.


def add_transforms(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "transforms",
        nargs="*",
        metavar="TRANSFORM",
        help="a transform's name, FILE.py, FILE.py:NAME or module:attribute",
    )


def add_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("text", "json"), default="text")


def add_strict(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--strict", action="store_true", help="also exit with 1 for out-of-range or unavailable"
    )


def chosen_transforms(options: argparse.Namespace) -> ChosenTransforms:
    """Load the transforms on the command line, or else in pyproject.toml, or else all shipped."""
    named = options.transforms or configuration.configured()
    if named:
        return ChosenTransforms(specs.load(named), asked_by_name=True)
    return ChosenTransforms(specs.load(providers.shipped().TRANSFORMS), asked_by_name=False)
