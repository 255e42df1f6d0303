"""`rehearse --try`: applies someone's diff to the protected copy, and judges whether it mends the fault or hides it."""
