# The defaults themselves are in sandslam/settings.py.
