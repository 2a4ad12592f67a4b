"""Profiles: their format and the user's store of them."""
