"""The order in which Python searches a class's bases: C3 linearization."""

from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")


def linearize(orders_of_bases: Sequence[Sequence[T]]) -> list[T] | None:
    """The ancestors of a class, given the method resolution order of each of its bases.

    A class comes before its bases, and bases keep their order. So a base that two branches share
    comes after both: for `class D(B, C)`, [B, A] and [C, A] give [B, C, A].

    None if no order obeys both rules, in which case Python refuses to make the class.
    """
    # The list of direct bases is merged in as one more order, which makes them keep their order.
    bases = [order[0] for order in orders_of_bases]
    remaining = [list(order) for order in (*orders_of_bases, bases) if order]
    ancestors = []
    while remaining:
        chosen = _next_ancestor(remaining)
        if chosen is None:
            return None
        ancestors.append(chosen)
        for order in remaining:
            if order[0] == chosen:
                del order[0]
        remaining = [order for order in remaining if order]
    return ancestors


def _next_ancestor(orders: list[list[T]]) -> T | None:
    """The first class that is at the head of one order, and in the tail of none."""
    for head, *_ in orders:
        if not any(head in tail for _, *tail in orders):
            return head
    return None
