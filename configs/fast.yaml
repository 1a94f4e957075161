# Fewer points and keyframes, for a slow or busy computer.
keypoints: 1000
mapping:
  points_per_keyframe: 400
  keyframe_overlap: 0.6
adjustment:
  window: 4
