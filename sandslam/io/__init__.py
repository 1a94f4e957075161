"""Reading sequences, calibrations and trajectories, and writing results."""
