"""Finding the distribution of a package that has another name."""

import os

import pytest

from rewriter.locate import Installed


def test_distributions_are_listed_again_only_after_an_installation(toy):
    toy.write("imaging", "")
    record = toy.release("pictures", "1.0", "imaging.py") / "RECORD"
    assert str(Installed().release("imaging")) == "pictures 1.0"

    # A new listing would find this change, which leaves the folder on the path as it was.
    (record.parent / "METADATA").write_text("Name: other\nVersion: 1.0\n")
    assert str(Installed().release("imaging")) == "pictures 1.0"

    toy.write("sounds", "")
    toy.release("audio", "2.0", "sounds.py")
    os.utime(toy.root, (1, 1))  # The clock may not have ticked since the first listing.
    assert str(Installed().release("sounds")) == "audio 2.0"


@pytest.mark.parametrize("padding", [0, 1001, 2000], ids=["early", "cut by the first read", "late"])
def test_the_version_anywhere_among_the_headers(toy, padding):
    metadata = toy.release("lib", "1.0") / "METADATA"
    metadata.write_text(f"Summary: {'x' * padding}\nVersion: 12.34.56\nName: lib\n")
    toy.load("")
    assert Installed().version("lib", "lib") == "12.34.56"
