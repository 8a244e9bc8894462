"""From a plan to the live objects, and back.

The folders `functions/`, `bindings/` and `instances/` each change one kind of thing. They stand on:

    transaction      the lock, and the journal that reverses a change which was cut short
    registry         what is in force, and `commit`, which changes that
    function_state   the attributes of a function that a change replaces
    decorators       the real function behind decorators and descriptors
    reachability     whether a wrapper can call a function
    evaluation       running the imports and expressions that edits bring
    class_cell       making `super()` work in a function that was written outside its class
    pickled_names    the module names that pickles know

and are driven by:

    live_planner     planning for the objects of this process
    hidden_methods   refusing a new class that would hide changed methods
    installer        installing a plan, all of it or none
    provisional      a plan's bindings, which are written one by one before its functions
    undo             removing changes
    variants         all of that for `only_instance=True`

A warm start with a plain text edit loads few of these. An import inside a function keeps it so.
"""

from rewriter.runtime.install import pickled_names

pickled_names.make_importable(__path__)
