"""The types that everything passes."""
