import pytest

import doc_examples

SCRIPTS = doc_examples.scripts([*doc_examples.PAGES, *doc_examples.RELEASED], heavy=True)


@pytest.mark.parametrize("script", SCRIPTS, ids=doc_examples.page_name)
def test_the_examples_that_need_torch_run(script, tmp_path):
    script.check(tmp_path)
