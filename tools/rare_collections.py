"""Makes the garbage collector run seldom in the tests' processes that import torch.

Importing torch and transformers makes millions of objects that live until the end. Going through
them again and again takes a third of the import's time, and the tests start many such processes.
Every process of an environment with torch imports this. It acts only under `tools/test`, so that
benchmarks measure Python as users have it.
"""

import atexit
import gc
import os

NEW_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # Python's own is 700.

if os.environ.get("TESTS_COLLECT_RARELY"):
    gc.set_threshold(NEW_OBJECTS_BETWEEN_COLLECTIONS, 20, 100)
    atexit.register(gc.freeze)  # The collections at exit then have nothing to go through.
