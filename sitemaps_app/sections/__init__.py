"""How a source is cut into files, and how the rows of one are read."""
