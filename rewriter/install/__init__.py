"""Stage four: from a code object to the live function. Only this stage touches live objects."""
