"""The ways to patch other than by an assignment. Each module registers its calls in `idiom_table`.

An idiom says what the call sets, through `stores.set_attribute` or `stores.set_entry`.
"""
