"""From a definition's text to its edited text. The code around an edit keeps its bytes.

Start at `editor.py`, which applies one part of a transform to a `Workpiece`.
"""
