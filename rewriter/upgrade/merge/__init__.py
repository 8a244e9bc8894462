"""The three-way merge of a copied function with upstream's change to it, by syntax.

The *base* is the library's function that was copied, and *upstream* is its new version. The copy
and upstream are the two *sides*. `copy_merge` runs all stages, and `function_merge` the first four.

| Stage   | Question                                              | In                          |
|---------|-------------------------------------------------------|-----------------------------|
| Prepare | Which variables has a side only renamed?              | `renamed_variables`         |
| Line up | What has each side made of each item of the base?     | `regions`                   |
| Merge   | Which text has both changes?                          | `block_merge`, `part_merge` |
| Check   | Does each line still read the variable that it read?  | `interference`              |
| Place   | Do upstream's lines mean the same in the copy's file? | `copy_surroundings`         |

What is the same code, and what is a version of what, is decided by `derive/`.
"""
