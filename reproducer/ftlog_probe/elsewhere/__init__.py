"""What the job expects of the machine that trains, and this one lacks: folders, weights and packages."""
