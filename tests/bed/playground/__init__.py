"""What `tests/playground` runs: the bed and the product, for a person to try."""
