"""From every patch of a project to the closest guarded transform. Start at `project_derivation`.

| Question                                                  | Module                              |
|-----------------------------------------------------------|-------------------------------------|
| What does a name in the project mean? How is it imported? | `own_code`                          |
| What does the statement set, and to which expression?     | `patch_statement`                   |
| Which `def` is that? Where has it saved the original?     | `patch_function`                    |
| Can the library's function be changed in place?           | `function_forms`, `old_references`  |
| Can the `def` stand in the printed module?                | `moved_function`                    |
| Else, how is the name given its value?                    | `binding_forms`                     |
| Do several patches of one name get in each other's way?   | `rivals`                            |
| How is all that written?                                  | `project_module`                    |

A patch binds one name anew, which is just what `assign` does. Edits, `override` and `wrap` guard
more, but change the function itself, *in place*, for everyone who holds it. So they are tried
first, each way in which they may behave otherwise is listed, and `assign` is the last resort.
"""
