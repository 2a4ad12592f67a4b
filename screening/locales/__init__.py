"""A gettext catalogue for each language but English. `python -m screening.locales` brings them up to date."""
