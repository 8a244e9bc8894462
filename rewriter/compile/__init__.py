"""From a function's text to its code object. The `def` is never executed."""
