"""The split of the candidate projects into the half to work on and the half to score once."""

import hashlib

WORKING, HELD_OUT = "working", "held-out"


def half_of(project: str, seed: str) -> str:
    """The half of a project. Only its name and the seed decide, so nobody chooses."""
    digest = hashlib.sha256(f"{seed}:{project}".encode()).digest()
    return HELD_OUT if digest[0] % 2 else WORKING
