"""GitHub's runners have Node 24, and no Node 20."""

import re

from support.project import CHECKOUT

# From `runs.using` in each action's action.yml, or in that of the action which it wraps.
FIRST_MAJOR_ON_NODE_24 = {
    "actions/checkout": 5,
    "actions/deploy-pages": 5,
    "actions/upload-artifact": 6,
    "actions/upload-pages-artifact": 5,
}


def test_every_action_runs_on_node_24():
    files = [*CHECKOUT.glob(".github/**/*.y*ml"), *CHECKOUT.glob("docs/*.md")]
    text = "\n".join(path.read_text() for path in files)
    used = set(re.findall(r"\buses: ([\w/-]+)@(\S+)", text))
    assert {action for action, _ in used} == FIRST_MAJOR_ON_NODE_24.keys()
    assert not [each for each in used if int(each[1][1:]) < FIRST_MAJOR_ON_NODE_24[each[0]]]
