"""Define, discover and keep the sources that a site registers."""
