"""What leaves a run: artifacts, reports and pushes."""
