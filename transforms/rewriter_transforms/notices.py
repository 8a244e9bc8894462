"""The warnings that the shipped transforms' helpers give at run time."""

import logging
from functools import cache


@cache
def say_once(message: str) -> None:
    """Log a warning the first time only, since a helper runs at every training step."""
    logging.getLogger("rewriter").warning(message)
