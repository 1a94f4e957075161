# The SAND paper's SLAM experiment: S-PTAM's GFTT corners, the same for every descriptor, and no patch refinement,
# so that descriptors alone associate, in time and between the two cameras.
frontend_options:
  corners: gftt
tracking:
  refine: false
  outlier_sigmas: 3.0
