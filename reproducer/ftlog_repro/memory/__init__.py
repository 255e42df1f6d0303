"""What a run takes at full size, whether that fits the GPU, and what would."""
