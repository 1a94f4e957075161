# For all inputs: every setting at its default.
