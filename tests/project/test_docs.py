import re

import pytest

import doc_examples
import rewriter
from rewriter.loading import providers


@pytest.mark.parametrize("page", doc_examples.pages_with_scripts(heavy=False), ids=lambda p: p.name)
def test_the_examples_run(page, tmp_path):
    assert doc_examples.run_scripts(page, tmp_path, heavy=False) > 0


@pytest.mark.parametrize("page", doc_examples.PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_page_name_and_transform_is_documented():
    readme, *pages = doc_examples.PAGES
    manual = "".join(page.read_text("utf-8") for page in pages)
    assert [page for page in pages if f"docs/{page.name}" not in readme.read_text("utf-8")] == []
    assert [name for name in rewriter.__all__ if f"`{name}" not in manual] == []
    assert {f"{name}.md" for name in providers.shipped().TRANSFORMS} <= {p.name for p in pages}
