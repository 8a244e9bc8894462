"""Keeps autocast right for operations that run later than the model's code asked for them."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch

# Makes a context in which autocast is as it was at some earlier time.
AutocastState = Callable[[], AbstractContextManager[Any]]


def current_autocast(device: torch.device) -> AutocastState:
    """Record whether autocast is on for a device, and with which dtype.

    The result makes a context that restores that state. It can only turn autocast on, so it must be
    entered where autocast is off, as within `without_autocast`.
    """
    if not _is_enabled(device):
        return nullcontext
    dtype = torch.get_autocast_dtype(device.type)
    return lambda: torch.autocast(device.type, dtype)


def without_autocast(device: torch.device) -> AbstractContextManager[Any]:
    """A context in which autocast is off, also on a device that has no autocast."""
    if not _is_enabled(device):
        return nullcontext()
    disabled: AbstractContextManager[Any] = torch.autocast(device.type, enabled=False)
    return disabled


def _is_enabled(device: torch.device) -> bool:
    is_available = torch.amp.is_autocast_available(device.type)
    return bool(is_available and torch.is_autocast_enabled(device.type))
