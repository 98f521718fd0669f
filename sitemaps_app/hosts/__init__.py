"""Work for an origin, inside a stranger's request that has passed the site's middleware."""
