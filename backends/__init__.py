"""Built-in bundle adjusters, place recognisers and pose graph optimisers."""
