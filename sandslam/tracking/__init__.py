"""From a frame and a local map to a pose."""
