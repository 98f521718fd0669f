"""Make a file from a source's rows. Nothing here knows the cache."""
