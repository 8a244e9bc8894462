"""What differs between two releases of a library. Nothing here knows of any project.

Ask `release_pair.ReleasePair`. Its answers are the values in `change.py`.
"""
