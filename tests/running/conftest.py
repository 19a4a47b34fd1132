import pytest

from support.canned import Canned


@pytest.fixture
def canned(tmp_path, monkeypatch):
    """The pipeline, with canned outcomes on a made-up machine."""
    for variable in ("WHEELPROOF_SYSROOT", "XDG_CACHE_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "machine"))
    monkeypatch.setenv("WHEELPROOF_LOCK", str(tmp_path / "gpu.lock"))
    monkeypatch.setattr("wheelproof.running.recovery.SECONDS_BETWEEN_PROBES", 0)
    return Canned(tmp_path / "results")
