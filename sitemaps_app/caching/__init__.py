"""Keep built files in the cache, and know when each is stale."""
