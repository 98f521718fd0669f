"""Keep built files in Django's cache, and notice when each is stale."""
