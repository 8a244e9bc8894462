"""The manual of each release, whose examples users have copied. The copies never change."""

from pathlib import Path

import pytest

import doc_examples
from doc_examples import PAGES, RELEASED

HERE = Path(__file__).parent


def not_in_the_manual(released, current):
    """Leave out the examples that the manual still has, since tests/project runs those."""
    return [example for example in released if example not in current]


SCRIPTS = not_in_the_manual(
    doc_examples.scripts(RELEASED, heavy=False), doc_examples.scripts(PAGES, heavy=False)
)
# What the first manual shows depends on which release of transformers is the newest.
LATER_PAGES = [page for page in RELEASED if not page.is_relative_to(HERE / "ce474e2")]
RELEASED_TRANSCRIPTS = not_in_the_manual(
    doc_examples.transcripts(LATER_PAGES), doc_examples.transcripts(PAGES)
)
# This transform has a later edition, which counts more functions. The present manual runs the same
# command, and the release's golden file holds that each function which it edited still is.
TRANSCRIPTS = [each for each in RELEASED_TRANSCRIPTS if "check lm-low-memory" not in each.arguments]


@pytest.mark.parametrize("example", [*SCRIPTS, *TRANSCRIPTS], ids=doc_examples.page_name)
def test_the_examples_run_and_print_what_is_shown(example, tmp_path):
    example.check(tmp_path)


@pytest.mark.parametrize(
    "page", ["ce474e2/docs/scheduling.md", "6d67038/docs/reference/commands.md"]
)
def test_the_configuration_opens(page, toy):
    (table,) = (block for block in doc_examples.blocks(HERE / page, "toml") if "apply" in block)
    (toy.root.parent / "pyproject.toml").write_text(table)
    patch = "from rewriter import *\n{0} = Transform('{0}', target='a:b', edits=delete('c'))\n"
    (toy.root.parent / "patches.py").write_text(patch.format("own"))
    toy.write("mypackage.patches", patch.format("quiet_logs"))
    names = [line.split()[0] for line in toy.command("list").stdout.splitlines() if line[0] != " "]
    assert names == ["Transform", "fsdp-delay-optimizer", "own", "quiet_logs"]
