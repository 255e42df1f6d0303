"""What is known of a run: its settings with their origins, its failure, its model and its GPU."""
