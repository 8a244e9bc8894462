"""The model's names, bases and parameters against imported libraries outside machine learning."""

import pytest

from model_comparison import Comparison
from surface_comparison import SurfaceComparison


@pytest.mark.parametrize("package", ["rich", "httpx2"])
def test_the_model_agrees_with_the_imported_library(package):
    comparison = Comparison(package, seed=1, modules=15)
    assert comparison.wrong == []
    comparison.assert_few_unanswered()


@pytest.mark.parametrize("package", ["rich", "httpx2"])
def test_its_objects_are_as_the_surface_says(package):
    comparison = SurfaceComparison(package, seed=1, modules=10)
    assert comparison.wrong == []
    comparison.assert_few_unanswered()
