"""Find what a search engine would object to. `run.audit()` is the way in."""
