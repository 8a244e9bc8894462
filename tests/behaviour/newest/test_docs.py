import pytest

import doc_examples


@pytest.mark.parametrize("page", doc_examples.pages_with_scripts(heavy=True), ids=lambda p: p.name)
def test_the_examples_that_need_torch_run(page, tmp_path):
    assert doc_examples.run_scripts(page, tmp_path, heavy=True) > 0
