"""The arguments that several commands share."""

import argparse

from rewriter.loading import configuration, providers, specs
from rewriter.model import Transform


def add_transforms(parser: argparse.ArgumentParser) -> None:
    summary = "a transform's name, FILE.py, FILE.py:NAME or module:attribute"
    parser.add_argument("transforms", nargs="*", metavar="TRANSFORM", help=summary)


def add_format(parser: argparse.ArgumentParser, with_strict: bool = False) -> None:
    parser.add_argument("--format", choices=("text", "json"), default="text")
    if with_strict:
        summary = "also exit with 1 for out-of-range or unavailable"
        parser.add_argument("--strict", action="store_true", help=summary)


def chosen(options: argparse.Namespace) -> tuple[list[Transform], bool]:
    """The transforms to work on, and whether the user asked for just these."""
    named = options.transforms or configuration.configured()
    return specs.load(named or providers.shipped().TRANSFORMS), bool(named)
