"""Everything in `calibration_profiles/` is written from here."""
