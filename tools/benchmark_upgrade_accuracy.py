"""How many breaks `rewriter upgrade --write` mends, by running the projects that it has written.

It lists each break that it should have mended and each statement that fails, and then the figures.
The exit status is 1 if a target is missed. docs/reference/upgrade-accuracy.md has the method.
"""

import argparse
import csv
import sys

import environments
from accuracy import cases, upgrades
from accuracy.cases import Case, Group
from accuracy.score import Share
from accuracy.upgrades import After, Statement, Upgrade

LEAST_MENDED = 0.90

Site = tuple[str, str, int]  # A case's name, a path and a line.


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    groups = [Group.WORKING, Group.HELD_OUT, Group.AXOLOTL]
    parser.add_argument("group", nargs="?", type=Group, choices=groups, default=Group.WORKING)
    parser.add_argument("--case", default="", help="only those whose name starts so")
    options = parser.parse_args()
    environments.enter("base")

    breaks: dict[Site, Statement] = {}
    mended: dict[Site, Statement] = {}
    spoiled: dict[Site, Statement] = {}
    for case in cases.load(options.group):
        if not case.name.startswith(options.case):
            continue
        # The held-out half is scored on its first run, so that run is never made again.
        if case.group is not Group.HELD_OUT or not upgrades.file_of(case).exists():
            upgrades.record(case)
        upgrade = Upgrade.load(case)
        breaks |= by_site(case, upgrade.breaks)
        mended |= by_site(case, upgrade.mended)
        spoiled |= by_site(case, upgrade.spoiled)

    of_kinds = {site: rule for site, rule in load_kinds(options.group).items() if site in breaks}
    due = [site for site, rule in of_kinds.items() if rule == "mend"]
    failing = {site: each for site, each in mended.items() if each.after == After.FAILS}
    show("not mended", {site: breaks[site] for site in due if breaks[site].after != After.WORKS})
    show("said to be mended, and fails", failing)
    show("worked before, and fails", spoiled)

    def working(sites: list[Site], among: dict[Site, Statement]) -> Share:
        return Share.of([(site, among[site].after == After.WORKS) for site in sites])

    share = working(due, breaks)
    print(f"\nBreaks that are mended, of all: {working(list(breaks), breaks)}")
    print(f"  of the kinds that upgrade knows: {working(list(of_kinds), breaks)}")
    print(f"  of those that its rules mend, in {len({name for name, _, _ in due})} cases: {share}")
    print(f"Sites said to be mended that are seen to work: {working(list(mended), mended)}")
    print(f"  that fail: {len(failing)}. The others were not run.")
    print(f"Statements that worked before, and fail: {len(spoiled)}")
    return 1 if share.part < LEAST_MENDED * share.whole or failing or spoiled else 0


def by_site(case: Case, statements: list[Statement]) -> dict[Site, Statement]:
    return {(case.name, each.path, each.line): each for each in statements}


def load_kinds(group: Group) -> dict[Site, str]:
    """For each break of a kind that upgrade knows: whether its rules `mend` or `leave` it."""
    table = group.folder / "kinds.tsv"
    if not table.exists():
        return {}
    with table.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return {(row["case"], row["path"], int(row["line"])): row["rule"] for row in rows}


def show(title: str, statements: dict[Site, Statement]) -> None:
    for (name, path, line), statement in statements.items():
        print(f"{title}: {name} {path}:{line} {statement.about}")


if __name__ == "__main__":
    sys.exit(main())
