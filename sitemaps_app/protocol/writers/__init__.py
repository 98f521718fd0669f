"""Pages to bytes. Nothing here knows the ORM or HTTP."""
