"""The station: images arrive by themselves, from a watched folder or over DICOM, and results go back to a PACS."""
