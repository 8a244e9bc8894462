"""Compares the golden files in fixtures/ and tests/released/ on every pinned release.

`tools/test` compares a seeded sample. Further arguments go to pytest, as in `-k static-masks`.
"""

import sys

import environments

TESTS = ["tests/shipped/test_golden.py", "tests/released/test_golden_files.py"]

if __name__ == "__main__":
    environments.enter("base")
    import pytest

    paths = [str(environments.ROOT / path) for path in TESTS]
    sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", "--whole", *paths, *sys.argv[1:]]))
