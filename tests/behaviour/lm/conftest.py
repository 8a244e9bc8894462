import pytest

import lm_comparison
from rewriter import rewrite


@pytest.fixture
def both():
    """Runs a model stock, and then with its class rewritten."""

    def run(model, inputs=None, kind=None, **options):
        inputs = inputs or lm_comparison.batch()
        stock = lm_comparison.run(model, inputs, **options)
        with rewrite((kind or type(model)).forward, "lm-low-memory"):
            return stock, lm_comparison.run(model, inputs, **options)

    return run


@pytest.fixture
def llama():
    model = lm_comparison.tiny()
    with rewrite(type(model).forward, "lm-low-memory"):
        yield model
