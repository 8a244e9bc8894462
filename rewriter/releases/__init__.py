"""Published releases, read as data: nothing in them is imported, executed or built.

`index.py` lists releases and opens one as an `Archive`, which is a wheel or a source archive.
`survey.py` plans transforms on one release after another.
"""

from rewriter import cache

cache.identify_tools()  # Now, while the files are those that are being imported.
