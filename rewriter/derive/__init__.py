"""From an edited copy of a library's function to a transform that makes the same edits.

| Stage     | Question                                  | Start at                       |
|-----------|-------------------------------------------|--------------------------------|
| Pair      | What is the copy, and what is it from?    | `audited_patch`, `provenance`  |
| Translate | What do its names mean in the library?    | `headers`, `translation`       |
| Compare   | Where do the two bodies differ?           | `comparison`                   |
| Solve     | Which edit makes each difference?         | `solver`                       |
| Verify    | Does the printed module give the copy?    | `conversion`                   |

`conversion.convert` runs the last four, and `derivation.derive` prints one copy's module.
Throughout:

- "old" is the library's side, and "new" is the copy's.
- An *item* is a member of a list in the syntax tree: a statement, an argument, an element, or a
  dict's key and value as a tuple. A *run* is some adjacent items, such as a `$$$` hole can take.
- A *span* is a start and an end offset in a function's text.
- A *string patch* makes its copy at run time, by replacing text in the function's source.
"""
