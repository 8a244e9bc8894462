"""Reads pieces of a library's code: variables, decorators, `**kwargs`, and the names it spells."""
