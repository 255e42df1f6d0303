"""Has the kernel keep a job from the user's files and from the network. It guards against accidents, not attacks."""
