"""The arguments that several commands share."""

import argparse

from rewriter.loading import configuration, providers, specs
from rewriter.model.transform import Transform


def add_transforms(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "transforms",
        nargs="*",
        metavar="TRANSFORM",
        help="a transform's name, a .py file of transforms, or module:attribute",
    )


def add_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("text", "json"), default="text")


def add_strict(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--strict", action="store_true", help="also exit with 1 for out-of-range or unavailable"
    )


def chosen(options: argparse.Namespace) -> tuple[list[Transform], bool]:
    """The transforms to work on, and whether the user asked for just these."""
    named = options.transforms or configuration.configured()
    return specs.load(named or providers.shipped().TRANSFORMS), bool(named)
