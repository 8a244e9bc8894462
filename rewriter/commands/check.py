"""`rewriter check`: how transforms fare on installed code, or on ranges of published releases."""

import argparse

from rewriter.commands import dry_run, output
from rewriter.commands import options as shared
from rewriter.commands.outcome_table import print_outcomes
from rewriter.releases.assessment import Assessment
from rewriter.releases.release import parse_ranges


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `rewriter check`."""
    shared.add_transforms(parser)
    parser.add_argument(
        "--releases",
        action="append",
        metavar="REQUIREMENT",
        help="published releases such as 'name>=1.2', not what is installed; one for each package",
    )
    shared.add_format(parser)
    shared.add_strict(parser)


def run(options: argparse.Namespace) -> int:
    """Print how each transform fares on each release, and give the exit status."""
    if options.releases:
        assessments = _assess_published(options)
    else:
        assessments = dry_run.plan_on_installed(options).by_transform()
    if options.format == "json":
        output.print_json([dry_run.as_json(assessment) for assessment in assessments])
    else:
        print_outcomes(assessments)
    outcomes = [assessment.outcome for assessment in assessments]
    return dry_run.exit_status(outcomes, strict=options.strict)


def _assess_published(options: argparse.Namespace) -> list[Assessment]:
    """Assess the transforms on the releases of --releases. The result is grouped by transform."""
    assessments: list[Assessment] = []
    with dry_run.open_survey(options, parse_ranges(options.releases)) as survey:
        for of_one_release in output.progress(survey, len(survey), "Checking releases"):
            for assessment in of_one_release:
                assessments.append(assessment.heeding_requires_python(survey.named))
    # The sort is stable, so each transform's releases stay in the order of the survey.
    names = [transform.name for transform in survey.transforms]
    return sorted(assessments, key=lambda assessment: names.index(assessment.transform))
