"""Imported by rewriter.pth, as a process of a job starts."""

import site

from rewriter.runtime.launch import job

_customize = site.execsitecustomize


def _customize_and_join() -> None:
    site.execsitecustomize = _customize
    try:
        _customize()
    finally:
        job.join()


# A transform may import from what later .pth files or `sitecustomize` put on the path.
if getattr(site.__spec__, "_initializing", False):
    site.execsitecustomize = _customize_and_join
else:
    job.join()
