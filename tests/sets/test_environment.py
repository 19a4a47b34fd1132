import pytest

from wheelproof.sets.environment import relevant, without_interference


@pytest.mark.parametrize(
    ("name", "is_kept"),
    [
        ("HSA_ENABLE_DXG_DETECTION", True),
        ("HIP_VISIBLE_DEVICES", True),
        ("OMP_NUM_THREADS", True),
        ("HSA_OVERRIDE_GFX_VERSION", False),
        ("DEBUG_HIP_DYNAMIC_QUEUES", False),
    ],
)
def test_which_of_the_recorded_variables_a_session_keeps(name, is_kept):
    env = {name: "1", "HOME": "/home/me"}
    assert (name in without_interference(env)) is is_kept
    assert relevant(env) == {name: "1"}
