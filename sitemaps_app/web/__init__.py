"""HTTP: what crawlers and visitors ask for."""
