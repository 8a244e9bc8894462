import os
import re
import subprocess
import sys

import pytest

import doc_examples
import rewriter
import shipped_goldens
from doc_examples import PAGES
from rewriter.loading import providers


@pytest.mark.parametrize(
    "page", doc_examples.with_scripts(PAGES, heavy=False), ids=doc_examples.name
)
def test_the_examples_run(page, tmp_path):
    assert doc_examples.run_scripts(page, tmp_path, heavy=False) > 0


@pytest.mark.parametrize(
    "page", [p for p in PAGES if any(doc_examples.transcripts(p))], ids=doc_examples.name
)
def test_commands_print_what_is_shown(page, tmp_path):
    doc_examples.write_files(page, tmp_path)
    variables = os.environ | {"REWRITER_CACHE_DIR": shipped_goldens.USER_CACHE}
    for words, shown in doc_examples.transcripts(page):
        command = [sys.executable, "-m", "rewriter", *words]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        printed = subprocess.run(command, cwd=tmp_path, env=variables, **streams).stdout
        printed = re.sub(r"(?m) +$", "", printed)
        assert re.fullmatch(shown, printed), printed


@pytest.mark.parametrize("page", PAGES, ids=doc_examples.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))
    for link, _, anchor in re.findall(r"\]\((?!http)([^)#]*)(#([^)]+))?\)", prose):
        path = page.parent / link if link else page
        assert path.exists(), link
        titles = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8")) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles
        ]


def test_every_page_name_and_transform_is_documented():
    readme, *pages = PAGES
    manual = "".join(page.read_text("utf-8") for page in pages)
    assert [p for p in pages if doc_examples.name(p) not in readme.read_text("utf-8")] == []
    assert [name for name in rewriter.__all__ if f"`{name}" not in manual] == []
    assert {f"{name}.md" for name in providers.shipped().TRANSFORMS} <= {p.name for p in pages}
