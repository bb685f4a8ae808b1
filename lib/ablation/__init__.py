"""The variants that the paper compares its design with."""
