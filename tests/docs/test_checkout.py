"""The commands that are typed in the checkout. stand_ins.sh says which are cut down, and why."""

import pytest
from manual import ROOT, example

# They use the release build's folder, as the tests of the package do.
RELEASE = pytest.mark.xdist_group("install")


@RELEASE
def test_the_readmes_first_command(terminal):
    assert "SHOW HOLDS" in terminal.run(example("README.md", "scripts/run"), cwd=ROOT)


@RELEASE
def test_installing(terminal):
    terminal.run(example("docs/installing.md", "apt install"), cwd=ROOT)
    terminal.run(example("docs/installing.md", "cmake --install"), cwd=ROOT)
    assert terminal.run("usr/local/bin/tideline --version").startswith("tideline ")


@pytest.mark.parametrize(
    "commands",
    [
        example("docs/testing.md", "ctest"),
        example("docs/testing.md", "simulate"),
        example("docs/fuzzing.md", "scripts/fuzz"),
        example("docs/jepsen.md", "--time") + example("docs/jepsen.md", "--sabotage"),
        example("docs/read-your-writes.md", "demo.py"),
        example("docs/history-storage.md", "bench/history.py"),
        example("docs/performance.md", "scripts/bench"),
        example("docs/performance.md", "bench/scale.py"),
    ],
    ids=["tests", "simulation", "fuzzing", "jepsen", "replica", "history", "bench", "scale"],
)
def test_a_long_run(terminal, commands):
    terminal.run(commands, cwd=ROOT)


def test_the_picture(terminal):
    terminal.run(example("docs/testing.md", "picture.py"), cwd=ROOT)
    assert (terminal.folder / "picture.png").read_bytes().startswith(b"\x89PNG")
