"""Recognising places: closing loops, relocalising, joining segments, and saved maps."""
