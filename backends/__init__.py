"""Built-in bundle adjusters."""
