"""Crawl the example site on real servers while rows change and parts fail: `make soak`."""
