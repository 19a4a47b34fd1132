import pytest

from wheelproof.stages.check import StageFailure
from wheelproof.stages.link import _check_versions


def installed(jax="0.11.1", jaxlib="0.11.1", plugin="0.11.1", pjrt="0.11.1", **more):
    packages = {"jax": jax, "jaxlib": jaxlib, "jax-rocm7-plugin": plugin, "jax-rocm7-pjrt": pjrt}
    packages |= {name.replace("_", "-"): version for name, version in more.items()}
    return {name: version for name, version in packages.items() if version}


def belongs_together(packages):
    try:
        _check_versions(packages)
    except StageFailure:
        return False
    return True


@pytest.mark.parametrize(
    ("packages", "expected"),
    [
        (installed(), True),
        (installed(plugin="0.11.1.post1"), True),
        (installed(plugin="0.11.1+rocm10.1.0", pjrt="0.11.1+rocm10.1.0"), True),
        (installed(jax="0.11.2"), True),
        (installed(plugin=None, pjrt=None), True),
        (installed(jax="0.11.0"), False),
        (installed(jaxlib=None), False),
        (installed(jax="0.12.1", jaxlib="0.12.1"), False),
        (installed(pjrt=None), False),
        (installed(plugin="0.11.1+rocm7.14.0", pjrt="0.11.1+rocm7.14.1"), False),
        (installed(jax_rocm10_plugin="0.11.1", jax_rocm10_pjrt="0.11.1"), False),
    ],
)
def test_which_versions_belong_together(packages, expected):
    assert belongs_together(packages) is expected
