"""Training and export of the shipped networks."""
