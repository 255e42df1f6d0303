"""The user's own command, run briefly with no GPU and no weights, where it can change nothing."""
