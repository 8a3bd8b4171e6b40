"""The steps of the build loop, which only orchestrator.py uses."""
