"""How often `rewriter audit` is right, on upgrades whose breaks are known from running them.

It lists each miss and each alarm that is not confirmed, and then the figures. The exit status is 1
if a target is missed. docs/reference/audit-accuracy.md has the method.
"""

import argparse
import sys

import environments
from accuracy import alarms, audits, cases, labels, recording, ty
from accuracy.cases import Case, Group
from accuracy.score import Score
from accuracy.truth import Side, Truth

PRECISION, RECALL = 0.95, 0.90


def main() -> int:
    options = _parse()
    environments.enter("base")
    chosen = _choose(options.group, options.case)
    if options.record:
        for case in chosen:
            print(f"{case.name}: {len(recording.record(case).breaks)} breaks", flush=True)
        return 0

    known = labels.load(options.group.folder)
    of_audit, of_ty = Score(), Score()
    for case in chosen:
        truth = Truth.load(case)
        ty_score = Score.of(case.name, truth, ty.load(case), known)
        of_ty += ty_score
        if options.ty_only:
            ty_score.print_faults()
            continue
        # The held-out half is scored on its first run, so that run is never made again.
        is_kept = options.stored or case.group is Group.HELD_OUT
        if not (is_kept and audits.file_of(case).exists()):
            audits.record(case, truth, options.environment)
        score = Score.of(case.name, truth, alarms.load(audits.file_of(case)), known)
        score.print_faults()
        of_audit += score

    projects = {cases.name_of(case.project) for case in chosen}
    print(f"\nCases: {len(chosen)}. Projects: {len(projects)}.")
    if not options.ty_only:
        of_audit.print_figures("rewriter audit", list(Side))
    of_ty.print_figures("Two runs of ty", [Side.NEWER])
    is_precise = all(of_audit.precision(side).reaches(PRECISION) for side in Side)
    return 0 if is_precise and of_audit.recall().reaches(RECALL) else 1


def _choose(group: Group, beginnings: list[str]) -> list[Case]:
    every = cases.load(group)
    for beginning in beginnings:
        if not any(case.name.startswith(beginning) for case in every):
            sys.exit(f"No case's name starts with {beginning!r}. See fixtures/audit/{group}/.")
    if not beginnings:
        return every
    return [case for case in every if case.name.startswith(tuple(beginnings))]


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "group", nargs="?", type=Group, choices=list(Group), default=Group.WORKING,
        help="a folder in fixtures/audit (default: working)",
    )  # fmt: skip
    parser.add_argument(
        "--case", action="append", default=[], help="only those whose name starts so; repeatable"
    )
    parser.add_argument("--stored", action="store_true", help="score the last run's alarms again")
    parser.add_argument("--ty-only", action="store_true", help="list ty's faults; run no audit")
    parser.add_argument("--record", action="store_true", help="run the cases; write their truth")
    parser.add_argument("--environment", default="base", help="the one in which the audit runs")
    return parser.parse_args()


if __name__ == "__main__":
    sys.exit(main())
