"""The routes by which images arrive, and whose they are."""
