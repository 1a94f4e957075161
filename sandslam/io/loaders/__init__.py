"""The built-in kinds of input."""
