import pytest

import doc_examples

PAGES = doc_examples.with_scripts([*doc_examples.PAGES, *doc_examples.RELEASED], heavy=True)


@pytest.mark.parametrize("page", PAGES, ids=doc_examples.name)
def test_the_examples_that_need_torch_run(page, tmp_path):
    assert doc_examples.run_scripts(page, tmp_path, heavy=True) > 0
