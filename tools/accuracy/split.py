"""The split of the candidate projects into the half to work on and the half to score once."""

import hashlib

from accuracy.cases import Group


def half_of(project: str, seed: str) -> Group:
    """The half of a project. Only its name and the seed decide, so nobody chooses."""
    digest = hashlib.sha256(f"{seed}:{project}".encode()).digest()
    return Group.HELD_OUT if digest[0] % 2 else Group.WORKING
