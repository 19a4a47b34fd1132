"""Run one process so that nothing it does can hang us. Knows nothing of JAX."""

from wheelproof.guard.process import Guarded, Outcome, ask, run

__all__ = ["Guarded", "Outcome", "ask", "run"]
