"""What the Snakefile needs: the plan of jobs, and the context that each script runs in."""
