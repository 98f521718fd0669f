"""Each module runs in a site of its own process, and notes what it sees for the tests to judge."""
