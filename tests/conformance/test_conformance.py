"""Every case in cases/, on every client."""

import contextlib
import pathlib

import pytest
import yaml

from player import Player
from stage import Stage

HERE = pathlib.Path(__file__).resolve().parent
ROOT = HERE.parent.parent
CLIENTS = ["libtideline", "asyncio", "blocking", "rust", "go"]


def cases():
    for path in sorted(HERE.glob("cases/*.yaml")):
        document = yaml.load(path.read_text(encoding="utf-8"), yaml.CSafeLoader)
        for name, case in document["cases"].items():
            case["steps"] = [*document.get("before_each", []), *case["steps"]]
            yield f"{path.stem}.{name}", case


CASES = dict(cases())


@pytest.fixture
def binary(binary, release_binary, client):
    """One client's cases are enough to take the nodes through them under the sanitizers."""
    return binary if client == "libtideline" else release_binary


@pytest.fixture
def play(client, build, binary, make_cluster, tmp_path):
    puppets = {name: ROOT / "build/clients/puppets" / name for name in CLIENTS}
    puppets["libtideline"] = build / "tests/conformance/puppets/c/conformance_puppet"

    def play_case(name, **variables):
        stage = Stage(stack, make_cluster, binary, tmp_path, **CASES[name].get("stage", {}))
        player = Player(stage, [puppets[client]], variables)
        for number, step in enumerate(CASES[name]["steps"], 1):
            try:
                player.play(step)
            except Exception as error:
                error.add_note(f"in step {number}: {step}")
                raise
        player.finish()

    with contextlib.ExitStack() as stack:
        yield play_case


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("name", CASES)
def test_case(play, name, client):
    play(name)


@pytest.mark.parametrize("client", ["libtideline"])
def test_a_client_that_does_not_name_its_cluster_fails(play):
    with pytest.raises(AssertionError, match="unknown_object"):
        play("clusters.strangers_are_passed_over", TIDELINE_SABOTAGE="cluster_check")
