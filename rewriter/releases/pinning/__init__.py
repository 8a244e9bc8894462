"""Which releases a project pins, as its lock files, requirements and metadata state them.

Start reading at `project_pins.py`. Each format's reader gives `Demand`s. No `setup.py` is run.
"""
