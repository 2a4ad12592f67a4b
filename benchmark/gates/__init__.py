"""Train the gates and measure what they stop."""
