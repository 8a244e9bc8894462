"""Limits on what a wheel or a source archive may unpack to, against decompression bombs."""

from rewriter.errors import RewriteError

MIB = 2**20
MAX_UNPACKED_BYTES = 4096 * MIB  # All files together.
MAX_SOURCE_BYTES = 256 * MIB  # The Python files and the metadata together.
MAX_MODULE_BYTES = 16 * MIB  # Any one Python file, or one file of metadata.


class UnavailableError(RewriteError):
    """A release has no file that can be read. A survey reports that as an outcome, and goes on."""


class SizeTally:
    """Adds up the sizes of an archive's members, and raises `UnavailableError` past a limit."""

    def __init__(self, noun: str, max_unpacked_bytes: int = MAX_UNPACKED_BYTES) -> None:
        """`noun` names the archive in messages, as "the wheel" does."""
        self._noun = noun
        self._max_unpacked_bytes = max_unpacked_bytes
        self._unpacked_bytes = 0
        self._source_bytes = 0

    def add(self, size: int, *, is_source: bool) -> None:
        """Count one member. `is_source` is true for those that may be read into memory."""
        self._unpacked_bytes += size
        _check_size(self._noun, self._unpacked_bytes, self._max_unpacked_bytes)
        if is_source:
            self._source_bytes += size
            _check_size(f"{self._noun}'s source", self._source_bytes, MAX_SOURCE_BYTES)
            _check_size(f"a file in {self._noun}", size, MAX_MODULE_BYTES)


def _check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise UnavailableError(f"{what} unpacks past the limit of {limit // MIB} MiB")
