"""What the shipped transforms' helpers say at run time."""

import logging
from functools import cache


@cache
def say_once(message: str) -> None:
    logging.getLogger("rewriter").warning(message)
