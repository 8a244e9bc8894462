"""`rewriter diff`: what transforms would change in installed code, or in one published release."""

import argparse

from rewriter.commands import dry_run, output
from rewriter.commands import options as shared
from rewriter.errors import RewriteError
from rewriter.model import Outcome
from rewriter.planning.decision import Decision, out_of_range
from rewriter.planning.planner import Planner
from rewriter.releases.release import ReleaseRange, parse_ranges
from rewriter.releases.trial import Trial


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `rewriter diff`."""
    shared.add_transforms(parser)
    parser.add_argument(
        "--release",
        action="append",
        metavar="PKG==VERSION",
        help="a published release in place of what is installed; one for each package",
    )
    # `check` spells this flag --releases. It is accepted here too, so that a user who passes a
    # range gets the advice of `_parse_exact_ranges`, and not a usage error.
    parser.add_argument("--releases", action="append", dest="release", help=argparse.SUPPRESS)
    shared.add_format(parser)
    shared.add_strict(parser)


def run(options: argparse.Namespace) -> int:
    """Print the diff on what is installed, or on the releases of --release."""
    if not options.release:
        return _report(dry_run.plan_on_installed(options), options)
    ranges = _parse_exact_ranges(options.release)
    with dry_run.open_survey(options, ranges) as survey:
        # One trial on the first --release is enough: for any other distribution in --release, the
        # survey uses the release that was given.
        # "==1.2" can also select local builds such as 1.2+cpu, of which the last is taken.
        release = survey.named[ranges[0].name][-1]
        trial = survey.trial(release, survey.transforms)
        return _report(trial.heeding_requires_python(survey.named), options)


def _parse_exact_ranges(texts: list[str]) -> list[ReleaseRange]:
    """The values of `--release`, each of which must name a single version."""
    ranges = parse_ranges(texts)
    for wanted in ranges:
        if not wanted.is_exact:
            raise RewriteError(
                f"--release takes one release, as in {wanted.name}==1.2.3; "
                f"for a range, use: rewriter check --releases '{wanted}'"
            )
    return ranges


def _report(trial: Trial, options: argparse.Namespace) -> int:
    """Print the trial in the chosen format, and give the exit status."""
    if options.format == "json":
        output.print_json([dry_run.as_json(assessment) for assessment in trial.by_definition()])
    else:
        _print_text(trial)
    outcomes = [decision.result.outcome for decision in trial.decisions]
    return dry_run.exit_status(outcomes, strict=options.strict)


def _print_text(trial: Trial) -> None:
    """Print the diff on standard output, and each outcome with its notes on standard error."""
    decisions = trial.decisions
    output.print_diff(revision for decision in decisions for revision in decision.revisions)
    in_range = [decision for decision in decisions if not decision.is_out_of_range]
    # `out_of_range` merges the decisions that are out of range into one for each transform.
    for decision in (*in_range, *out_of_range(decisions)):
        output.say(_headline(decision, trial.planner))
        for note in decision.result.notes:
            output.say(f"    {note}")


def _headline(decision: Decision, planner: Planner) -> str:
    """The message for one decision: where the transform applies, or else why it does not."""
    result = decision.result
    if result.outcome != Outcome.APPLIES:
        return planner.headline(decision)
    headline = f"{result.transform} applies to {result.target}"
    if result.reason:  # The edit fits here, but is held back since another target does not fit.
        return f"{headline} ({result.reason})"
    return headline
