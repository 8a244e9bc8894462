"""How new code reaches the objects from `imports=` and `bind=`, here and after pickling.

A function cannot gain a closure, its module must not gain a name, and `torch.compile` loads only
literals from its constants. That leaves the builtins. There a name that no source can spell stands
for a holder, whose attributes are the objects. With `bind={"n": 5}`, `x + n` is compiled as

    x + _<bound 1f0c2a7e 0>.bound_n

The code also has a `Lease` among its constants, which it never loads. That keeps the name in the
builtins for as long as the code lives, and takes the objects along when the code is pickled.
"""

import builtins
import hashlib
import sys
import weakref
from collections.abc import Callable
from types import CodeType
from typing import Any

from rewriter.model import Live
from rewriter.runtime.install import pickled_names, transaction

__name__ = pickled_names.adopt(__name__)

_DIGEST_LENGTH = 8
# By name in the builtins. Unpickled code may bring a second lease for a name that is in use.
_leases: dict[str, "weakref.WeakSet[Lease]"] = {}


class Lease:
    """Keeps a holder of some objects in the builtins, until the lease is garbage collected."""

    def __init__(self, name: str) -> None:
        self.name = name

    @transaction.atomic
    def begin(self, objects: dict[str, Any]) -> None:
        """Publish a holder of these objects under the lease's name, while the lease lives."""
        self.objects = objects
        # A collected lease drops out of `_leases`, so `_publish` then updates or deletes the name.
        # This comes first, so that no interrupt can leave the name in the builtins for good.
        finalizer = weakref.finalize(self, _publish, self.name)
        finalizer.atexit = False  # Rewritten code may still run while the process exits.
        _leases.setdefault(self.name, weakref.WeakSet()).add(self)
        _publish(self.name)

    def __reduce__(self) -> tuple[object, ...]:
        # The objects are pickled as state, not as arguments: one may refer back to the code, and
        # pickle can only restore such a cycle through state.
        return Lease, (self.name,), self.objects

    def __setstate__(self, objects: dict[str, Any]) -> None:
        self.begin(objects)


class _ByCaller:
    """The holder for a name that several leases share with different objects, after unpickling.

    It finds the right objects through the lease among the constants of the calling code.
    """

    def __getattr__(self, name: str) -> Any:
        caller = sys._getframe(1).f_code
        for constant in caller.co_consts:
            if isinstance(constant, Lease):
                return constant.objects[name]
        raise AttributeError(name)


@transaction.atomic
def new_lease(code: CodeType, objects: dict[str, Any]) -> Lease:
    """Put a holder of these objects in the builtins under a free name, and return its lease.

    The name comes from a digest of `code`, which will use the holder. It has to be the same in
    every run of a program, since `datasets` hashes it with the code.
    """
    digest = hashlib.sha256(code.co_qualname.encode() + code.co_code).hexdigest()[:_DIGEST_LENGTH]
    number = 0
    while _holder_name(digest, number) in _leases:
        number += 1
    lease = Lease(_holder_name(digest, number))
    lease.begin(objects)
    return lease


def _holder_name(digest: str, number: int) -> str:
    # Without the underscore, `torch.compile` takes the holder for one of Python's own builtins.
    return f"_<bound {digest} {number}>"


@transaction.atomic
def _publish(name: str) -> None:
    """Bring a holder's name in the builtins up to date with the leases that are alive for it.

    Without a lease, the name is deleted. If the leases have different objects, it gets a
    `_ByCaller`. Otherwise it gets a holder with their objects as attributes.
    """
    leases = list(_leases.get(name, ()))
    if not leases:
        vars(builtins).pop(name, None)
        _leases.pop(name, None)
    elif not _have_same_objects(leases):
        vars(builtins)[name] = _ByCaller()
    else:
        # A function, since `torch.compile` follows only callables into the builtins.
        # `datasets` hashes the lambda's code, with its column and the name of this function.
        unseen_holder: Callable[[], None] = lambda: None  # noqa: E731
        # It is filled first, since another thread may be running code that uses the name.
        vars(unseen_holder).update(leases[0].objects)
        vars(builtins)[name] = unseen_holder


def _have_same_objects(leases: list[Lease]) -> bool:
    first, *others = [Live(tuple(lease.objects.items())) for lease in leases]
    return all(other == first for other in others)
