"""Reading live objects without the lock, while another thread may commit."""

import threading

import pytest

from rewriter import assign, rewrite
from rewriter.runtime.install import transaction


def test_an_error_from_reading_during_a_commit_is_dropped(toy):
    lib = toy.load("TABLE = {'key': 1}")
    other_thread = threading.Thread(target=rewrite, args=("lib:TABLE", assign({})))

    def look():
        if "key" not in lib.TABLE:
            return "absent"
        other_thread.start()
        other_thread.join()
        return lib.TABLE["key"]

    assert transaction.at_one_moment(look) == "absent"


def test_any_other_error_is_raised_without_a_second_look():
    looks = []

    def look():
        looks.append("look")
        raise KeyError("key")

    with pytest.raises(KeyError):
        transaction.at_one_moment(look)
    assert looks == ["look"]
