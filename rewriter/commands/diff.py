"""`rewriter diff`"""

import argparse

from rewriter.commands import dry_run, output
from rewriter.commands import options as shared
from rewriter.errors import RewriteError
from rewriter.model import Outcome, Transform
from rewriter.planning.decision import Decision, out_of_range
from rewriter.planning.planner import Planner
from rewriter.releases import verdict
from rewriter.releases.release import parse_ranges


def configure(parser: argparse.ArgumentParser) -> None:
    shared.add_transforms(parser)
    summary = "a published release in place of what is installed; one for each package"
    parser.add_argument("--release", action="append", metavar="PKG==VERSION", help=summary)
    # So that the flag of `check` gets the advice below, and not a usage error.
    parser.add_argument("--releases", action="append", dest="release", help=argparse.SUPPRESS)
    shared.add_format(parser, with_strict=True)


def run(options: argparse.Namespace) -> int:
    if not options.release:
        return _report(options, *dry_run.on_installed(options))
    ranges = parse_ranges(options.release)
    for each in ranges:
        if not each.is_exact:
            raise RewriteError(
                f"--release takes one release, as in {each.name}==1.2.3; "
                f"for a range, use: rewriter check --releases '{each}'"
            )
    with dry_run.surveying(options, ranges) as survey:
        release = survey.named[ranges[0].name][-1]
        return _report(options, survey.transforms, *survey.plan(release, survey.transforms))


def _report(
    options: argparse.Namespace, chosen: list[Transform], planner: Planner, found: list[Decision]
) -> int:
    if options.format == "json":
        library = planner.library
        versions = {t.name: verdict.consulted(t, found, library) for t in chosen}
        verdicts = (verdict.on_function(f, library, versions[f.result.transform]) for f in found)
        output.print_json([dry_run.as_json(each) for each in verdicts])
    else:
        output.print_diff(revision for decision in found for revision in decision.revisions)
        for decision in (*(f for f in found if not f.objections), *out_of_range(found)):
            result = decision.result
            if result.outcome == Outcome.APPLIES:
                held = f" ({result.reason})" if result.reason else ""
                output.say(f"{result.transform} applies to {result.target}{held}")
            else:
                output.say(planner.headline(decision))
            for note in result.notes:
                output.say(f"    {note}")
    return output.exit_status((decision.result.outcome for decision in found), options.strict)
