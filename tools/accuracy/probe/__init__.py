"""What runs inside a scratch environment, and reports how a project fares on one release.

It uses the standard library only, since all else there belongs to the project.
"""
