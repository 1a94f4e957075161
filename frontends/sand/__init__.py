"""SAND: dense descriptors from a network (Spencer, Bowden and Hadfield, CVPR 2019)."""
