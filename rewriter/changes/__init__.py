"""What differs between two releases of a library. Nothing here knows of any project.

Ask `release_pair.ReleasePair`. Its answers are the values in `change.py`.
"""

from rewriter import cache

cache.identify_tools()  # Now, while the files are those that are being imported.
