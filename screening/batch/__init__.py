"""A folder to a CSV, with nothing lost on the way."""
