"""Turn a source's rows into entries, and those into files. Nothing here uses the cache."""
