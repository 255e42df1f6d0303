"""What a run takes at full size, whether that fits the card, and what would."""
