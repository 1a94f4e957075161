# More points and a longer window, for when time matters less.
keypoints: 2500
mapping:
  points_per_keyframe: 1200
  local_keyframes: 3
adjustment:
  window: 10
  iterations: 4
