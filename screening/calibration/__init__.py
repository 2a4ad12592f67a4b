"""Labelled images to a profile. The app, the command line and the benchmark all fit through here."""
