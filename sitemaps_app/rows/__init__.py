"""Read rows from a queryset or a list, a range at a time, in batches of columns."""
