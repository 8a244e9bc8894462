"""`rewriter diff`"""

import argparse

from rewriter.commands import findings, output
from rewriter.commands import options as shared
from rewriter.locate.installed import Installed
from rewriter.planning.planner import Planner, Request
from rewriter.report import Outcome


def configure(parser: argparse.ArgumentParser) -> None:
    shared.add_transforms(parser)
    shared.add_format(parser)
    shared.add_strict(parser)


def run(options: argparse.Namespace) -> int:
    transforms = findings.with_their_library(*shared.chosen(options))
    planner = Planner(Installed())
    found = planner.plan(map(Request.whole, transforms))
    if options.format == "json":
        output.print_json([findings.as_json(finding, planner.library) for finding in found])
    else:
        # What is held back stays out, so that the diff never holds half a transform.
        output.print_diff(finding.result for finding in found if finding.change)
        for finding in found:
            result = finding.result
            if result.outcome == Outcome.APPLIES:
                held = f" ({result.reason})" if result.reason else ""
                output.say(f"{result.transform} applies to {result.target}{held}")
            else:
                output.say(planner.headline(finding))
            for note in result.notes:
                output.say(f"    {note}")
    return output.exit_status((finding.result.outcome for finding in found), options.strict)
