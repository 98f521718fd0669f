"""The example site: a small shop with a magazine, in three languages."""
