frontend: orb
frontend_options: {}
keypoints: 1000
device: auto
backend: schur
tracking:
  search_radius_px: 16.0
  refine_radius_px: 3.0
  chance_match: 0.04
  refine: true
  min_correlation: 0.85
  outlier_sigmas: 8.0
  min_inliers: 15
mapping:
  points_per_keyframe: 400
  keyframe_overlap: 0.6
  local_keyframes: 2
  max_patch_scale: 1.5
  nearest_baselines: 4.0
adjustment:
  window: 4
  iterations: 2
  loss_scale: 1.5
input:
  frames: ':'
  calib:
  truth:
