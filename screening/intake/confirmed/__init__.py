"""Importing confirmed results: read the laboratory's table, find each row's visit, and record what is new."""
