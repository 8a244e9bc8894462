"""Who calls a library's function, and with which arguments. Ask `call_graph.CallGraph`.

A library may have a million lines, so no whole graph is made. Each question starts from the places
where the text spells a name, and reads only the code around them.

| Step                                                  | Module                           |
|-------------------------------------------------------|----------------------------------|
| Find the nodes that spell a name                      | `census`, `corpus`               |
| Keep those that mean the function                     | `name_reads`, `method_reads`     |
| Follow the function from there to where it is called  | `flow`, `instance_calls`         |
| Read the arguments of that call                       | `passed`, `dict_keys`            |

What a receiver or a callee is, `objects.inference` tells.
"""
