"""What `ftlog run` keeps of a real job. Nothing here raises into the job, prints, or changes what it computes."""
