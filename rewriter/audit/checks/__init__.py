"""The ways in which a release can break a site. Start reading at `judge.py`."""
