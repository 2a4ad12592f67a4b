"""Spreadsheets to rows, and rows to CSV."""
