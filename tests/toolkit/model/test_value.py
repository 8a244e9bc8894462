"""`Value`, the light stand-in for a frozen dataclass."""

import pickle

import pytest

from rewriter.model import Value, fields, replaced


class Point(Value):
    x: int
    y: int = 0


class Marker(Point, ignoring=("label",)):
    colour: str
    label: str = ""


MISTAKES = {
    "a missing field": (lambda: Point(y=1), "Point() is missing 'x'"),
    "missing fields of two classes": (lambda: Marker(), "Marker() is missing 'x', 'colour'"),
    "an unknown field": (lambda: Point(1, z=2), "Point() has no field 'z'"),
    "an unknown field for a required one": (lambda: Point(z=2), "Point() has no field 'z'"),
    "a field of a subclass": (lambda: Point(1, colour="red"), "Point() has no field 'colour'"),
    "a field given twice": (lambda: Point(1, x=1), "Point() got the field 'x' twice"),
    "a surplus argument": (
        lambda: Point(1, 2, 3),
        "Point() got 3 positional arguments, and its fields are (x, y)",
    ),
    "an unknown field replaced": (lambda: replaced(Point(1), z=2), "Point has no field 'z'"),
}


@pytest.mark.parametrize(("call", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_named(call, message):
    with pytest.raises(TypeError) as raised:
        call()
    assert str(raised.value) == message


def test_fields_keep_their_declared_order_however_they_are_given():
    marker = Marker(label="a", colour="red", x=1)
    assert list(vars(marker).items()) == [("x", 1), ("y", 0), ("colour", "red"), ("label", "a")]


def test_none_counts_as_given():
    assert fields(Point(None)) == {"x": None, "y": 0}


def test_an_ignored_field_is_neither_compared_nor_shown():
    first, second = Marker(1, 2, "red", "a"), Marker(1, 2, "red", "b")
    assert first == second
    assert hash(first) == hash(second)
    assert first != Marker(1, 2, "blue", "a")
    assert repr(first) == "Marker(x=1, y=2, colour='red')"


def test_a_value_changes_only_by_a_copy():
    marker = Marker(1, 2, "red", "a")
    with pytest.raises(AttributeError, match="a Marker cannot be changed"):
        marker.x = 2
    copy = replaced(marker, y=5, label="b")
    assert vars(copy) == {"x": 1, "y": 5, "colour": "red", "label": "b"}
    assert marker.y == 2


def test_a_value_survives_pickling():
    assert pickle.loads(pickle.dumps(Point(1, 2))) == Point(1, 2)
