"""Turn a method that only reads columns into a formula, which needs no model instance.

`reader.read_method()` is the way in. A formula applies the same Python functions to the same values
as the method would, so the two agree by construction. In doubt there is no formula.
"""
