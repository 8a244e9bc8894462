"""Where uv would look for packages. uv is not needed."""

from dataclasses import dataclass
from typing import Self

from rewriter.errors import RewriteError
from rewriter.releases import uv_indexes
from rewriter.releases.location import IndexLocation
from rewriter.releases.settings_table import SettingsTable
from rewriter.releases.uv_indexes import DeclaredIndex
from rewriter.releases.uv_options import UvOptions
from rewriter.releases.uv_sources import UvSources

# The distributions that `torch-backend` takes from an index of PyTorch's.
_TORCH_DISTRIBUTIONS = frozenset({
    "fbgemm-gpu", "fbgemm-gpu-genai", "pytorch-triton", "pytorch-triton-rocm", "pytorch-triton-xpu",
    "torch", "torch-tensorrt", "torchao", "torcharrow", "torchaudio", "torchcodec", "torchcsprng",
    "torchdistx", "torchrec", "torchserve", "torchtext", "torchtune", "torchvision",
    "triton", "triton-rocm", "triton-xpu", "xformers",
})  # fmt: skip


@dataclass(frozen=True, repr=False)
class UvSettings:
    """The indexes that uv is configured with, by the role that each has."""

    # Asked one by one, before the default index.
    ahead: list[IndexLocation]
    # What replaces pip's main index. None leaves that in place, [location] replaces it, and []
    # removes it.
    default: list[IndexLocation] | None
    # Their files are added to those of whichever index has the distribution.
    find_links: list[IndexLocation]
    # Every index that a distribution may be pinned to.
    pinnable: list[IndexLocation]
    no_index: bool
    asks_every_index: bool
    insecure_hosts: list[str]  # Each is "host" or "host:port". Its certificate is not checked.
    sources: UvSources
    torch_backend: SettingsTable | None  # The table that sets `torch-backend`, if one does.
    has_remote_file: bool  # A requirements file is on a server, and has not been read.

    @classmethod
    def read(cls) -> Self:
        """The settings that uv would have in this process."""
        options = UvOptions.read()
        indexes = uv_indexes.declared_indexes(options)
        sources = UvSources(options, indexes)
        # Only `uv pip` obeys `torch-backend`, and a locked project is installed by `uv sync`.
        is_locked = options.workspace.is_locked
        return cls(
            ahead=[
                index.location
                for index in indexes
                if not index.is_default and not index.is_explicit
            ],
            default=_default_locations(indexes),
            find_links=uv_indexes.find_links(options),
            pinnable=sources.pinnable_locations(),
            no_index=bool(options.get("no-index", bool)),
            asks_every_index=uv_indexes.asks_every_index(options),
            insecure_hosts=[_host_and_port(url) for url in options.strings("allow-insecure-host")],
            sources=sources,
            torch_backend=None if is_locked else options.table_that_sets("torch-backend"),
            has_remote_file=options.has_remote_file,
        )

    def refuse_torch_backend(self, distribution: str) -> None:
        """Raise if `torch-backend` chooses the distribution's index, as it may by the hardware."""
        if self.torch_backend is not None and distribution in _TORCH_DISTRIBUTIONS:
            raise RewriteError(
                f"uv's torch-backend in {self.torch_backend.origin} chooses the index for "
                f"{distribution}, which is not supported; unset it, or pin {distribution} to an "
                "index in [tool.uv.sources]"
            )


def _default_locations(indexes: list[DeclaredIndex]) -> list[IndexLocation] | None:
    """What replaces pip's main index, by the first of uv's indexes that is marked as default.

    The result is `[location]` to replace it, `[]` to remove it, or None to leave it in place.
    """
    for index in indexes:
        if index.is_default:
            # An explicit index serves only what is pinned to it, so no main index is left.
            return [] if index.is_explicit else [index.location]
    return None


def _host_and_port(host_or_url: str) -> str:
    """The host of an entry of `allow-insecure-host`: "https://host:8/simple" gives "host:8"."""
    _, _, without_scheme = host_or_url.rpartition("://")
    host, _, _ = without_scheme.partition("/")
    return host
