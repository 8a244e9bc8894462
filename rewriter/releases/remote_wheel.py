"""A wheel that stays on its server, and whose modules are fetched as they are needed.

The index's hash covers only the whole wheel. So each member is checked against the SHA-256 in the
wheel's RECORD, and against the CRC in the zip file's table of contents. Both are read once, when
the wheel is opened, so no later answer can bring in a member of another version of the file.
Whatever goes wrong with a range, the whole wheel is downloaded instead.
"""

import base64
import csv
import hashlib
import io
import zlib
from collections.abc import Callable

from rewriter.errors import RewriteError
from rewriter.releases.byte_ranges import RangeError, Span
from rewriter.releases.limits import MAX_MODULE_BYTES
from rewriter.releases.remote_file import MAX_SPAN_BYTES, RemoteFile
from rewriter.releases.store import Store
from rewriter.releases.wheel import MODULE_SUFFIXES, Wheel
from rewriter.releases.zip_members import check_compression

# One more request takes about as long as receiving this many more bytes.
_BYTES_PER_REQUEST = 512 * 2**10
# The bounds of how many requests for members a wheel is worth, however small or large it is.
_FEWEST_REQUESTS = 8
_MOST_REQUESTS = 48
# A member's data follows a header of 30 bytes, its name, and extra fields of an unknown length.
_HEADER_ALLOWANCE = 256


class RemoteWheel(Wheel):
    """A wheel that is read by range requests. Each member that is fetched is kept in the store."""

    def __init__(
        self, file: RemoteFile, name: str, store: Store, open_whole: Callable[[], Wheel]
    ) -> None:
        """Read the table of contents and RECORD. `open_whole` downloads and opens the same wheel.

        This raises `RangeError` or `RewriteError` if the wheel cannot be read in parts.
        """
        super().__init__(file, name, identity="")  # The identity needs RECORD, which comes below.
        self._file = file
        self._store = store
        self._open_whole = open_whole
        self._whole: Wheel | None = None  # Once it is set, all members are read from it.
        self._handed_out: set[str] = set()  # The members that `read` has given from the store.
        self._requests_left = _request_budget(file.size)

        record = self._load_metadata_and_record()
        self._sha256_by_member = _parse_record(record)
        self._check_record_lists_the_modules()
        # Not the index's hash, which has not been checked: golden files trust what is cached there.
        self.identity = hashlib.sha256(record + repr(_checksums(self)).encode()).hexdigest()

    def read(self, member: str) -> bytes:
        """A member's content: from the store, or else by a range, or else from the whole wheel."""
        if self._whole is not None:
            return self._whole.read(member)
        content = self._stored(member)
        if content is None:
            self.prefetch_members([member])
            content = self._stored(member)
        if content is None:  # The range has failed or costs too much, or the disk is full.
            return self._take_whole().read(member)
        self._handed_out.add(member)
        return content

    def prefetch_members(self, members: list[str]) -> None:
        """Fetch those of the members that the store lacks, or the whole wheel if that is cheaper.

        Each wheel has a budget of requests. A caller that has spent it, by asking for one module
        after another, is likely to go on. So all the wheel's Python files are then fetched at once.
        """
        if self._whole is not None:
            return
        missing = self._missing(members)
        if not missing:
            return
        if self._requests_left <= 0:
            with_all_python_files = {*members, *self.python_members.values()}
            missing = self._missing(list(with_all_python_files))
        try:
            self._fetch_members(missing)
        except (RangeError, RewriteError):  # The second is for a member that fails its CRC.
            self._take_whole()

    def _fetch_members(self, members: list[str]) -> None:
        """Fetch members with one request for each span of neighbours, and put them into the store.

        This raises `RangeError` if the whole wheel is cheaper, or if an answer is wrong.
        """
        spans = _joined([self._span_of(member) for member in members])
        if _is_whole_cheaper(spans, self._file.size):
            raise RangeError("the whole wheel is cheaper")
        self._requests_left -= len(spans)
        # While the spans are in memory, zipfile reads the members from them without a request.
        with self._file.holding(spans):
            for member in members:
                self._check_and_keep(member, super().read(member))

    def _check_and_keep(self, member: str, content: bytes) -> None:
        """Put a member into the store. `RangeError` unless it has the hash that RECORD states."""
        if hashlib.sha256(content).hexdigest() != self._sha256_by_member.get(member):
            raise RangeError(f"{member} is not as RECORD says")
        self._store.keep_piece(content)

    def _missing(self, members: list[str]) -> list[str]:
        """Those of the members that the store lacks."""
        return [member for member in members if self._stored(member) is None]

    def _stored(self, member: str) -> bytes | None:
        """A member's content if the store has it, and else None.

        The store keeps content by its SHA-256, which RECORD states. So a module that is the same in
        two releases is fetched only once.
        """
        content = self._store.read_piece(self._sha256_by_member.get(member))
        if content is None:
            return None
        # A wheel that was repacked by hand may have an edited file, and the old hash in RECORD.
        # The store would give the old content, but the zip file's CRC is that of the edited one.
        has_right_crc = zlib.crc32(content) == self.zip_file.getinfo(member).CRC
        return content if has_right_crc else None

    def _take_whole(self) -> Wheel:
        """Download the whole wheel, once. It must agree with all that has been read in parts."""
        if self._whole is not None:
            return self._whole
        whole = self._open_whole()
        if not self._agrees_with(whole):
            raise RewriteError(f"{self.name} has changed on the server: run the command again")
        if _checksums(whole) == _checksums(self):
            # The next run will open the whole wheel. With this it finds what this run has cached.
            self._store.write_json(identity_key(whole.identity), self.identity)
        self._whole = whole
        return whole

    def _agrees_with(self, whole: Wheel) -> bool:
        """Whether the whole wheel lists the same modules, and has the members that were read."""
        if whole.module_members != self.module_members:
            return False
        if whole.metadata_member != self.metadata_member:
            return False
        for member in self._handed_out:
            sha256_in_whole = hashlib.sha256(whole.read(member)).hexdigest()
            if sha256_in_whole != self._sha256_by_member[member]:
                return False
        return True

    def _load_metadata_and_record(self) -> bytes:
        """Fetch METADATA, which most commands go on to read, and return the RECORD beside it."""
        if self.metadata_member is None:
            raise RangeError("the wheel has no METADATA")
        self._file.load(self._span_of(self.metadata_member))
        dist_info_folder = self.metadata_member.removesuffix("/METADATA")
        return self._read_record(f"{dist_info_folder}/RECORD")

    def _check_record_lists_the_modules(self) -> None:
        """Raise `RangeError` unless RECORD lists exactly the modules that the zip file has."""
        recorded = {name for name in self._sha256_by_member if name.endswith(MODULE_SUFFIXES)}
        if recorded != self.module_members:
            raise RangeError("RECORD and the table of contents list different modules")

    def _read_record(self, member: str) -> bytes:
        """Read the member that is the wheel's RECORD. `RangeError` if it is absent or too large."""
        try:
            record = self.zip_file.getinfo(member)
        except KeyError:
            raise RangeError("the wheel has no RECORD") from None
        if record.file_size > MAX_MODULE_BYTES:
            raise RangeError("RECORD is too large")
        check_compression(record, "RECORD")
        self._file.load(self._span_of(member))  # zipfile would make three requests.
        return super().read(member)

    def _span_of(self, member: str) -> Span:
        """Where a member lies in the file, with its header. The span may reach a little further."""
        entry = self.zip_file.getinfo(member)
        if not 0 <= entry.header_offset < self._file.size:
            raise RangeError(f"{member} lies outside the file")
        length = _HEADER_ALLOWANCE + len(member.encode()) + entry.compress_size
        return Span(entry.header_offset, min(entry.header_offset + length, self._file.size))


def identity_key(sha256: str) -> tuple[str, str]:
    """Where the store has the identity that the wheel with this hash had while read in parts."""
    return ("identity in parts", sha256)


def _checksums(wheel: Wheel) -> list[tuple[str, int]]:
    """The name and the CRC of each member, from the wheel's table of contents."""
    return [(member.filename, member.CRC) for member in wheel.zip_file.infolist()]


def _request_budget(file_size: int) -> int:
    """How many requests for members take about as long as downloading the whole wheel."""
    requests = file_size // _BYTES_PER_REQUEST
    return max(_FEWEST_REQUESTS, min(requests, _MOST_REQUESTS))


def _is_whole_cheaper(spans: list[Span], file_size: int) -> bool:
    """Whether the spans are too many, make up over half of the wheel, or are too much to hold."""
    total_bytes = sum(span.length for span in spans)
    most_bytes = min(file_size // 2, MAX_SPAN_BYTES)
    return len(spans) > _MOST_REQUESTS or total_bytes > most_bytes


def _joined(spans: list[Span]) -> list[Span]:
    """The spans in order, with neighbours joined where the gap costs less than another request.

    In KiB, the spans 0-10, 30-40 and 900-910 become 0-40 and 900-910.
    """
    joined: list[Span] = []
    for span in sorted(spans):
        if joined and span.start - joined[-1].stop < _BYTES_PER_REQUEST:
            previous = joined.pop()
            joined.append(Span(previous.start, max(previous.stop, span.stop)))
        else:
            joined.append(span)
    return joined


def _parse_record(record: bytes) -> dict[str, str | None]:
    """Each member's SHA-256 in hex, from rows such as "lib/a.py,sha256=<base64>,120".

    It is None for a member with no hash, or one of another kind. A bad row raises `RangeError`.
    """
    sha256_by_member: dict[str, str | None] = {}
    try:
        rows = csv.reader(io.StringIO(record.decode(), newline=""))
        for member, stated_hash, _size in filter(None, rows):  # An empty line is an empty row.
            algorithm, _, encoded = stated_hash.partition("=")
            # RECORD leaves out base64's padding, and the decoder accepts too much of it.
            digest = base64.urlsafe_b64decode(f"{encoded}==")
            sha256_by_member[member] = digest.hex() if algorithm == "sha256" else None
    except (ValueError, csv.Error):
        raise RangeError("RECORD is malformed") from None
    return sha256_by_member
