"""What all trained models share: devices, weight files, losses and the training loop."""
