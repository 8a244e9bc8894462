"""How new code reaches the objects that it was given, in this process and after pickling.

A function cannot gain a closure, its module must not gain a name, and `torch.compile` loads only
literals from its constants. That leaves the builtins, where an unspellable name stands for a holder
of the objects. The code also has a `Lease` among its constants, which it never loads: that keeps
the name for as long as the code lives, and goes along when the code is pickled.
"""

import builtins
import hashlib
import itertools
import sys
import weakref
from types import CodeType
from typing import Any

from rewriter.model import Live
from rewriter.runtime.install import registry

_leases: dict[str, "weakref.WeakSet[Lease]"] = {}


class Lease:
    def __init__(self, name: str) -> None:
        self.name = name

    def __reduce__(self) -> tuple[object, ...]:
        # As state, since an object may lead back to the code.
        return Lease, (self.name,), self.objects

    def __setstate__(self, objects: dict[str, Any]) -> None:
        self.objects = objects
        with registry.LOCK:
            _leases.setdefault(self.name, weakref.WeakSet()).add(self)
            _publish(self.name)
        weakref.finalize(self, _publish, self.name).atexit = False


class _ByCaller:
    """Stands under a name that unpickled code shares with other code, which has other objects."""

    def __getattr__(self, name: str) -> Any:
        for constant in sys._getframe(1).f_code.co_consts:
            if isinstance(constant, Lease):
                return constant.objects[name]
        raise AttributeError(name)


def lease(code: CodeType, objects: dict[str, Any]) -> Lease:
    """Its name is the same in every run of a program, since `datasets` hashes it with the code."""
    digest = hashlib.sha256(code.co_qualname.encode() + code.co_code).hexdigest()[:8]
    # Without the underscore, `torch.compile` takes the holder for one of Python's own builtins.
    names = (f"_<bound {digest} {number}>" for number in itertools.count())
    with registry.LOCK:
        new = Lease(next(name for name in names if name not in _leases))
        new.__setstate__(objects)
    return new


def _publish(name: str) -> None:
    with registry.LOCK:
        leases = list(_leases.get(name, ()))
        held = [Live(tuple(each.objects.items())) for each in leases]
        if not leases:
            _leases.pop(name, None)
            vars(builtins).pop(name, None)
        elif any(other != held[0] for other in held[1:]):
            vars(builtins)[name] = _ByCaller()
        else:
            # A function, since `torch.compile` follows only callables into the builtins.
            vars(builtins)[name] = holder = lambda: None
            vars(holder).update(leases[0].objects)
