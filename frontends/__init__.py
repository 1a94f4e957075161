"""Built-in frontends: from an image to keypoints and descriptors."""
