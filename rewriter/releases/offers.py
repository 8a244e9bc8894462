"""The files that one location offers of a distribution, as unearth collects and evaluates them."""

import re
from typing import NamedTuple, Self, cast
from urllib.parse import parse_qsl

from packaging.utils import parse_wheel_filename
from unearth import Link, TargetPython
from unearth.collector import collect_links_from_location, is_secure_origin
from unearth.evaluator import Evaluator
from unearth.fetchers import Fetcher
from unearth.link import SUPPORTED_HASHES

from rewriter.releases.location import Location
from rewriter.releases.session import Session, TransportError

_TAG_RANKS = {tag: rank for rank, tag in enumerate(dict.fromkeys(TargetPython().supported_tags()))}


class Offer(NamedTuple):
    url: str
    name: str  # The file's.
    version: str
    hashes: dict[str, str]
    yanked: bool

    def without_secrets(self) -> Self:
        return self._replace(url=re.split("[?#]", Link(self.url).split_auth()[1])[0])

    def preference(self) -> tuple[object, ...]:
        """The wheel that pip would take comes first. One for another platform serves as well."""
        _, _, build, tags = parse_wheel_filename(self.name)
        rank = min(_TAG_RANKS.get(tag, len(_TAG_RANKS)) for tag in tags)
        return rank, -build[0] if build else 1, "sha256" not in self.hashes, self.name


def collect(session: Session, location: Location, name: str) -> list[Offer] | None:
    """None where pip would not look."""
    page, fetcher, offers = location.page(name), cast(Fetcher, session), []
    if not is_secure_origin(fetcher, page):
        return None
    evaluator = Evaluator(name, ignore_compatibility=True, allow_yanked=True)
    try:
        for link in collect_links_from_location(fetcher, page, expand=location.is_flat):
            # unearth takes an `@` in a path for the start of a revision.
            package = evaluator.evaluate_link(named := Link(link.parsed.path.replace("@", "%40")))
            # A remote page has no business with this machine's files.
            allowed = page.is_file or link.parsed.scheme in ("http", "https")
            if package and allowed and named.filename.isprintable():
                stated = dict(parse_qsl(link.parsed.fragment)) | (link.hashes or {})
                hashes = {k: v.lower() for k, v in stated.items() if k in SUPPORTED_HASHES}
                version = str(package.version)
                offers.append(Offer(link.url, named.filename, version, hashes, link.is_yanked))
    except (ValueError, TypeError, AttributeError):
        raise TransportError("its answer is not a list of files") from None
    return offers
