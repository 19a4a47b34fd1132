"""The default and the largest values of the flags that limit a run. Times are in seconds."""

DEFAULT_TIMEOUT = 600
BENCH_TIMEOUT = 3600
DEFAULT_PAUSE = 60
MAX_REPEAT = 25
"""More attempts of every stage, with workarounds, could pass a record's size limit."""
AUTOMATIC_BUDGET = 16
SWEEP_BUDGET = 200
BISECT_BUDGET = 60
MAX_BUDGET = 1000
