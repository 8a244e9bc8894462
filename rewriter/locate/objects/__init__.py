"""A library as the code that uses it meets it: its objects, their attributes, and their calls.

The resolver knows what statements bind, and says "cannot tell" beside a `__getattr__` or for an
instance. This folder narrows that down for the audit. Ask `surface.Surface`. A start of `rewrite`
imports none of it.

| Question                                              | Module                              |
|-------------------------------------------------------|-------------------------------------|
| What may an expression be? What does a call give?     | `inference`, in terms of `things`   |
| Has a module this name? Can this module be imported?  | `modules/`, in terms of `presence`  |
| Has a class or an instance this attribute?            | `classes/`, in terms of `presence`  |
| Do these arguments bind?                              | `callees`, `argument_fit`           |
| What does one piece of the library's code do?         | `code/`                             |
"""
