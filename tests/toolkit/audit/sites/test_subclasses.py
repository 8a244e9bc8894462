"""Whether an override calls what it overrides."""

import pytest

from found_sites import uses_in

BODIES = {
    "another object's method of that name": ("self.inner.size(x)", False),
    "itself": ("self.size(x - 1)", False),
    "through super": ("super().size(x)", True),
    "through the base": ("Runner.size(self, x)", True),
}


@pytest.mark.parametrize(("body", "expected"), BODIES.values(), ids=BODIES)
def test_calls_of_the_inherited_method(body, expected):
    text = f"class Mine(Runner):\n    def size(self, x):  #!\n        return {body}"
    (override,) = uses_in(text, "size", kind="Override")
    assert override.function.is_wrapper is expected
