"""Rows to entries: a source's attributes, read and checked a batch at a time."""
