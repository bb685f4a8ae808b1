"""File formats, one module each. Files are validated here, and nowhere after."""
