"""`--target` takes the name under which a GPU is sold."""

import pytest

from support.project import CHECKOUT
from wheelproof.errors import BadInput
from wheelproof.evidence.targets import target_meant_by
from wheelproof.host.hardware import all_cards, hardware
from wheelproof.sets.validation import load_all
from wheelproof.workspace import Workspace


@pytest.mark.parametrize(
    ("typed", "target"),
    [
        ("RX 7900 XTX", "gfx1100"),
        ("  amd radeon™ rx7900xtx ", "gfx1100"),
        ("7900-XTX", "gfx1100"),
        ("R9700", "gfx1201"),
        ("9070", "gfx1201"),
        ("RX 6700 XT", "gfx1031"),
        ("AMD Radeon(TM) 8060S Graphics", "gfx1151"),
        ("AMD RYZEN AI MAX+ 395 w/ Radeon 8060S", "gfx1151"),
        ("ryzen ai max 395", "gfx1151"),
        ("strix halo", "gfx1151"),
        ("HX 370", "gfx1150"),
        ("MI250", "gfx90a"),
        ("MI25", "gfx900"),
        ("GeForce RTX 4090", "cuda"),
        ("M3 Max", "apple"),
        ("GFX1250", "gfx1250"),
        ("metal", "apple"),
        ("sm_90", "sm_90"),
    ],
)
def test_a_name_gives_its_target(typed, target):
    assert target_meant_by(typed) == target


def test_each_listed_name_gives_its_own_target():
    for card in all_cards():
        if card.name != "Radeon 840M":
            assert target_meant_by(card.name) == card.target, card.name


@pytest.mark.parametrize(
    ("typed", "problem", "remedy"),
    [
        ("Radeon 840M", "several targets", "Radeon 840M (gfx1152), Radeon 840M (gfx1153)"),
        ("250", "several targets", "Instinct MI250 (gfx90a)"),
        ("RX 7900 XXT", "no GPU is known", "Radeon RX 7900 XT (gfx1100)"),
        ("RX 7700S", "no GPU is known", "wheelproof doctor"),  # Not the RX 7700's chip.
        ("RX 6800M", "no GPU is known", "wheelproof doctor"),
        ("AMD Radeon Graphics", "no GPU is known", "Give its target"),
    ],
)
def test_a_doubtful_name_is_refused_with_a_way_on(typed, problem, remedy):
    with pytest.raises(BadInput, match=problem) as refusal:
        target_meant_by(typed)
    assert remedy in refusal.value.remedy


def test_each_amd_target_with_a_set_has_a_card():
    sets, _ = load_all(Workspace(CHECKOUT))
    targets = {wheel_set.target for wheel_set in sets if wheel_set.platform == "rocm"}
    assert targets <= hardware().cards.keys()


def test_commands_answer_for_a_card_as_for_its_target(project):
    assert project.json("recommend", "--target", "RX 7900 XTX", status=0)["target"] == "gfx1100"
    refusal = project.run("sets", "--target", "RX 7900 XXT", status=2)
    assert "Radeon RX 7900 XT (gfx1100)" in " ".join(refusal.stderr.split())
