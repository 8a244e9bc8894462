"""The model-labelled list of axolotl's patch sites, held against the libraries and the guide."""

import csv
from collections import Counter

from doc_examples import ROOT
from rewriter import Transform, assign, define, wrap
from rewriter.locate import Installed
from rewriter.planning.planner import Planner

EDITS = {"assign": assign(None), "define": define(None), "define+override-instance": define(None)}


def outcome(row):
    if row["edit"] == "none":
        return "none"
    if row["target"] == "-":
        return "not at hand"
    edit = EDITS.get(row["edit"], wrap(lambda *args, **kwargs: None))
    transform, library = Transform("site", target=row["target"], edits=edit), Installed()
    if not library.has(transform.targets[0].package):
        return "not at hand"
    return Planner(library).plan([transform])[0].result.outcome


def test_the_guide_states_what_the_list_gives():
    with (ROOT / "fixtures/axolotl-0.21.0-sites.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    counts = Counter(map(outcome, rows))
    guide = " ".join((ROOT / "docs/guides/kinds-of-patch.md").read_text("utf-8").split())
    assert counts["none"] <= 0.05 * len(rows)
    assert f"{len(rows) - counts['none']} of the {len(rows)} " in guide
    assert f"{counts['applies']} of the {counts['applies'] + counts['drifted']} targets" in guide, (
        counts
    )
