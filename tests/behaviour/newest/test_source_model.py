"""The model's names, bases and parameters against the imported transformers and trl."""

import pytest

from model_comparison import Comparison
from surface_comparison import SurfaceComparison


@pytest.mark.parametrize("package", ["transformers", "trl"])
def test_the_model_agrees_with_the_imported_library(package):
    comparison = Comparison(package, seed=1, modules=8)
    assert comparison.wrong == []
    comparison.assert_few_unanswered()


@pytest.mark.parametrize("package", ["transformers", "trl"])
def test_its_objects_are_as_the_surface_says(package):
    comparison = SurfaceComparison(package, seed=1, modules=6)
    assert comparison.wrong == []
    comparison.assert_few_unanswered()
