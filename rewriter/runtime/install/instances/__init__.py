"""Changing a method for one object alone, which is what `only_instance=True` asks for."""
