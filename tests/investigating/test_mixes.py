"""A mix of releases is the cause only of a failure that has no other."""

from dataclasses import replace

import pytest

from support.canned import CannedSource, dies, raises
from wheelproof.stages.protocol import OPENING

MIX = {"jaxlib": "0.10.0", "jax-rocm7-plugin": "0.9.1.post4", "jax-rocm7-pjrt": "0.9.1.post4"}


class Mixed(CannedSource):
    def prepare(self, request, scratch, observer):
        prepared = super().prepare(request, scratch, observer)
        prepared.subject.venv.packages.update(MIX)
        return prepared


@pytest.mark.parametrize(
    ("outcome", "cause"),
    [
        (replace(dies(""), phase=OPENING), "version-mismatch"),
        (raises("1 of 4 elements is wrong", cause="wrong-result"), "wrong-result"),
    ],
)
def test_the_cause(canned, outcome, cause):
    canned.outcomes["devices"] = outcome
    canned.go("devices", source=Mixed())
    assert canned.verdicts()["devices"] == ("fail", cause)
