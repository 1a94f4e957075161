"""Showing runs in 3-D, with Open3D."""
