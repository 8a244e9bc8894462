import re

import pytest

import doc_examples
import rewriter
from doc_examples import PAGES
from rewriter.loading import providers


@pytest.mark.parametrize(
    "script", doc_examples.scripts(PAGES, heavy=False), ids=doc_examples.page_name
)
def test_the_examples_run(script, tmp_path):
    script.check(tmp_path)


@pytest.mark.parametrize("transcript", doc_examples.transcripts(PAGES), ids=doc_examples.page_name)
def test_commands_print_what_is_shown(transcript, tmp_path):
    transcript.check(tmp_path)


@pytest.mark.parametrize("session", doc_examples.sessions(PAGES), ids=doc_examples.page_name)
def test_a_session_goes_as_shown(session, tmp_path):
    session.check(tmp_path)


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
