"""Many runs on many machines, through Temporal."""
