"""`screening-benchmark train`: a network of the researcher's own."""
