"""Join sets, host, guard, stages, diagnosis and records into a run."""
