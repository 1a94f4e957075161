"""Cameras, rigid motions and reprojection: arrays in, arrays out."""
