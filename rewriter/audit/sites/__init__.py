"""Where a project patches or uses other packages. Start reading at `site.py`."""
