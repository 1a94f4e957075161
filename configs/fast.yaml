# Fewer points and keyframes, for a slow or busy computer.
keypoints: 750
mapping:
  points_per_keyframe: 350
  keyframe_overlap: 0.5
  keyframe_baselines: 8.0
  max_patch_scale: 1.7
adjustment:
  window: 3
