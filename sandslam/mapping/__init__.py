"""Keyframes, points and their upkeep."""
