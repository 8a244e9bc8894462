"""Joins the job as soon as `sys.path` is complete. rewriter.pth imports it in a job's processes.

A transform may import from what later .pth files or `sitecustomize` put on the path. So while
`site` is still at work, joining waits until that has run `sitecustomize`, which comes after them.
"""

import site

from rewriter.runtime.launch import job

_run_sitecustomize = site.execsitecustomize


def _run_sitecustomize_and_join() -> None:
    """Stands in for `site.execsitecustomize`, which Python calls after all .pth files have run.

    It puts the real function back, calls it, and then schedules the job's transforms.
    """
    site.execsitecustomize = _run_sitecustomize
    try:
        _run_sitecustomize()
    finally:
        job.join()


# The import system sets `_initializing` for as long as a module's body runs.
if getattr(site.__spec__, "_initializing", False):
    site.execsitecustomize = _run_sitecustomize_and_join
else:
    job.join()
