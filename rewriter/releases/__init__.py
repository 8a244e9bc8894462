"""Published releases, read as data: nothing in a wheel is imported, executed or built.

`index.py` lists releases and fetches their wheels, `wheel.py` reads one, and `survey.py` plans
transforms on one release after another.
"""
