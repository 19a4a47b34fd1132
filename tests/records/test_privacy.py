"""Nothing private reaches a record, and nothing harmless is hidden."""

import getpass

import pytest

from support.records import record, wheel_set
from wheelproof.records.redaction import Redactor
from wheelproof.sets.model import Index


def shared_value(name, value):
    env = {name: value}
    shared = Redactor(env=env).record(record(set=wheel_set(env=env), environment=env))
    assert shared.environment == shared.set.env
    return shared.set.env[name]


@pytest.mark.parametrize(
    "name", ["HF_TOKEN", "GITHUB_PAT", "WANDB_APIKEY", "DB_PASS", "JAX_API_KEY", "TF_VAR_db", "ANY"]
)
def test_a_value_that_is_not_known_to_be_safe_is_hidden(name):
    assert shared_value(name, "abc123") == "<secret>"
    assert Redactor(env={name: "abcd1234"}).text("got abcd1234") == "got <secret>"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TOKENIZERS_PARALLELISM", "false"),
        ("XLA_FLAGS", "--xla_gpu_enable_command_buffer="),
        ("HIP_DEVICE_LIB_PATH", "/opt/rocm/amdgcn/bitcode"),
        ("MY_SWITCH", "1"),
    ],
)
def test_a_safe_value_stays(name, value):
    assert shared_value(name, value) == value


@pytest.mark.parametrize(
    ("text", "shared"),
    [
        ("/mnt/c/Users/Some One/a.py", "~/a.py"),
        (r"C:\Users\x1\a.py", r"~\a.py"),
        ("/opt/lib:/nfs/home/x1/lib", "/opt/lib:~/lib"),
        ("file:///gpfs/users/x1/wheels/", "file://~/wheels/"),
        ("https://example.org/home/page", "https://example.org/home/page"),
        ("the square root", "the square root"),
    ],
)
def test_folders_of_people_are_hidden_and_words_are_not(monkeypatch, text, shared):
    monkeypatch.setattr(getpass, "getuser", lambda: "root")
    assert Redactor().text(text) == shared


def test_the_users_name_is_hidden_in_the_address_of_a_local_index(monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: "x1")
    local = wheel_set(index=[Index("file:///scratch/x1/wheels/", ["rocm==7"])])
    (index,) = Redactor().record(record(set=local)).set.index
    assert index.url == "file:///scratch/<user>/wheels/"
