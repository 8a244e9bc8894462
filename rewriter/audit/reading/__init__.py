"""Goes through a project's source as Python would, and runs none of it. It knows no library.

Each expression gets a `Value`: the things that it may be, each with its condition. What happens to
other packages' objects on the way is told to an `Observer`, which `sites/` supplies.

| Module                                    | Job                                                |
|-------------------------------------------|----------------------------------------------------|
| `values`, `conditions`, `paths`           | What is known of an expression.                    |
| `own_files`, `own_modules`, `namespace`   | The project's files, and the names in them.        |
| `machine`                                 | The state: frames, guards, and `try` blocks.       |
| `expressions`, `blocks` and their helpers | A function for each kind of syntax node.           |
| `invocation`, `own_calls`, `call_stack`   | Calls, and which of them are followed.             |
| `standard/`                               | What Python's own functions give, such as `zip`.   |
| `interpreter`                             | Puts these together, and goes through a file.      |
"""
