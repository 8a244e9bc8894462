"""A module's lines, which are cut from its bytes where that gives the same as decoding it all."""

import importlib.util
import io
from itertools import product

import pytest

from rewriter.locate import Source

FILES = {
    "empty": b"",
    "no last line end": b"a\nb",
    "windows": b"a\r\nb\r\n",
    "carriage returns": b"a\rb\n\rc\n",
    "byte order mark": b"\xef\xbb\xbfa\nb\n",
    "latin-1": b"# coding: latin-1\n'\xc3\xa9'\nb\n",
    "form feed and line separator": "a\f\n'\u2028\u00e9'\n\nb\n".encode(),
}


@pytest.mark.parametrize("data", FILES.values(), ids=FILES)
def test_every_range_of_lines(data):
    source = Source("lib", "lib.py", data)
    text = importlib.util.decode_source(data).removesuffix("\n") + "\n"
    lines = io.StringIO(text).readlines()
    raw_lines = data.splitlines(keepends=True)
    assert source.text == text
    for first, last in product(range(1, 7), range(7)):
        assert source.excerpt(first, last) == "".join(lines[first - 1 : last])
        assert source.bytes_of(first, last) == b"".join(raw_lines[first - 1 : last])
        assert source.bytes_of(first) == b"".join(raw_lines[first - 1 :])
