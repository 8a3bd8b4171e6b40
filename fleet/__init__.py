"""Runs a batch of jobs on many machines, through Temporal.

The user's side reads jobs.yaml (`jobs`) and starts a workflow (`client`, `workflow`). A `worker` then takes a `turn` at
a job: one try at running it, which a later turn may take over. Temporal only schedules. All else that the machines
share is in a git repository, the state remote (`state`, `lease`, `checkpoints`).
"""
