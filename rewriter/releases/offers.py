"""The files that one index offers of a distribution. unearth reads the page and the file names."""

import re
from dataclasses import dataclass, field, replace
from typing import Self, cast
from urllib.parse import parse_qsl, quote

from packaging.utils import parse_wheel_filename
from unearth import Link, TargetPython
from unearth.collector import collect_links_from_location, is_secure_origin
from unearth.evaluator import Evaluator
from unearth.fetchers import Fetcher
from unearth.link import SUPPORTED_HASHES

from rewriter.releases.faults import FetchError
from rewriter.releases.location import IndexLocation
from rewriter.releases.page_reader import PageReader
from rewriter.releases.session import IndexSession

# The tags of the wheels that this Python can install. The best fit has rank 0.
_TAG_RANKS = {tag: rank for rank, tag in enumerate(dict.fromkeys(TargetPython().supported_tags()))}
_OTHER_PLATFORM_RANK = len(_TAG_RANKS)  # Worse than any tag that this Python can install.
_NO_BUILD_NUMBER = -1  # Lower than any real build number.


@dataclass(frozen=True)
class OfferedFile:
    """A wheel or a source archive, as an index lists it."""

    url: str = field(repr=False)  # It may hold a password or a token.
    filename: str
    version: str
    hashes: dict[str, str]  # The digests that the index states, by algorithm.
    yanked: bool
    uploaded: float | None = None  # In seconds since 1970. Only a JSON page states it.

    @property
    def is_wheel(self) -> bool:
        return self.filename.endswith(".whl")

    @property
    def sha256(self) -> str | None:
        return self.hashes.get("sha256")

    def without_secrets(self) -> Self:
        """A copy that may be shown and saved: its URL has no login, query or fragment."""
        _, without_login = Link(self.url).split_auth()
        return replace(self, url=re.sub(r"[?#].*", "", without_login, flags=re.DOTALL))


@dataclass(frozen=True, order=True)
class _WheelRank:
    """Sorts the wheels of one release, the best first. The fields are compared in order."""

    platform_rank: int
    negated_build_number: int  # A later build is better.
    lacks_sha256: bool
    filename: str


def best_wheel(files: list[OfferedFile]) -> OfferedFile | None:
    """The wheel that best fits this platform, or None if none of the files is a wheel.

    If no wheel fits, one for another platform is returned, since only its source will be read.
    """
    wheels = [file for file in files if file.is_wheel]
    return min(wheels, key=_rank, default=None)


def _rank(wheel: OfferedFile) -> _WheelRank:
    """The sort key of a wheel, by the tags in its file name."""
    _, _, build_tag, tags = parse_wheel_filename(wheel.filename)
    # A build tag is a number and a suffix, such as (2, "a"). Most wheels have none, which is ().
    build_number, _ = build_tag or (_NO_BUILD_NUMBER, "")
    return _WheelRank(
        platform_rank=min(_TAG_RANKS.get(tag, _OTHER_PLATFORM_RANK) for tag in tags),
        negated_build_number=-build_number,
        lacks_sha256=wheel.sha256 is None,
        filename=wheel.filename,
    )


def read_offers(
    session: IndexSession, location: IndexLocation, distribution: str
) -> list[OfferedFile] | None:
    """Read a location's page or folder, and list the distribution's wheels and source archives.

    If the location is pip's, and pip would refuse it as insecure, no request is made and the result
    is None. That differs from an empty list, which says that the location has no such files.
    """
    page = location.page(distribution)
    reader = PageReader(session, allows_plain_http=location.follows_uv)
    fetcher = cast(Fetcher, reader)  # unearth's protocol for an HTTP client.
    if not is_secure_origin(fetcher, page):
        return None
    try:
        # With `expand`, a local folder stands for the files in it.
        links = list(collect_links_from_location(fetcher, page, expand=location.is_flat))
        if not page.is_file:
            # Only a local page may link to local files. A remote one must not make us read them.
            links = [link for link in links if link.parsed.scheme in ("http", "https")]
        return _files_of(distribution, links, reader)
    except (ValueError, TypeError, AttributeError):  # From unearth, for a page of the wrong shape.
        raise FetchError("its answer is not a list of files") from None


def _files_of(distribution: str, links: list[Link], reader: PageReader) -> list[OfferedFile]:
    """The distribution's wheels and source archives among a page's links, which `reader` read."""
    # Wheels are only read, so any platform's will do. A yanked one may be asked for with `==`.
    evaluator = Evaluator(distribution, ignore_compatibility=True, allow_yanked=True)
    files = [_offered_file(link, reader.possible_names(link), evaluator) for link in links]
    return [file for file in files if file is not None]


def _offered_file(link: Link, names: list[str], evaluator: Evaluator) -> OfferedFile | None:
    """Describe a linked file, under the first of its possible `names` that fits. None if none does.

    unearth's `evaluator` accepts the name of a wheel or source archive of one distribution.
    """
    # Messages show file names, and a control character could command the terminal.
    for name in filter(str.isprintable, names):
        # Quoted, since unearth reads it as a URL, in which `@`, `#` and `?` have meanings.
        package = evaluator.evaluate_link(Link(quote(name)))
        if package is not None:
            return OfferedFile(
                url=link.url,
                filename=name,
                version=str(package.version),
                hashes=_stated_hashes(link),
                yanked=link.is_yanked,
                uploaded=link.upload_time.timestamp() if link.upload_time else None,
            )
    return None


def _stated_hashes(link: Link) -> dict[str, str]:
    """A link's digests by algorithm, from a fragment such as "#sha256=..." or from a JSON page."""
    stated = dict(parse_qsl(link.parsed.fragment)) | (link.hashes or {})
    return {
        algorithm: digest.lower()
        for algorithm, digest in stated.items()
        if algorithm in SUPPORTED_HASHES
    }
