import contextlib
import itertools
import os
import pathlib
import subprocess
import sys

import pytest

TESTS = pathlib.Path(__file__).resolve().parent
sys.path.insert(0, str(TESTS / "e2e"))

from cluster import Cluster  # noqa: E402 (found through the path above)
from proxy import Proxy  # noqa: E402
from terminal import Terminal  # noqa: E402

# A loaded machine must not depose a leader in a test that does not mean to.
STEADY = ("--election-timeout-ms", "1000")


@pytest.fixture(scope="session")
def build():
    return TESTS.parent / os.environ.get("TIDELINE_BUILD", "build/check")


@pytest.fixture(scope="session")
def binary(build):
    path = build / "tideline"
    assert path.exists(), f"{path} is missing: run scripts/test, or set TIDELINE_BUILD"
    return path


@pytest.fixture(scope="session")
def release_binary():
    path = TESTS.parent / os.environ.get("TIDELINE_RELEASE_BUILD", "build/release") / "tideline"
    assert path.exists(), f"{path} is missing: run scripts/test, or set TIDELINE_RELEASE_BUILD"
    return path


@pytest.fixture(scope="session")
def released():
    """The last release's build folder."""
    subprocess.run([TESTS.parent / "scripts" / "build-released"], check=True)
    return TESTS.parent / "build" / "released" / "a3bdbea" / "build"


@pytest.fixture
def make_cluster(binary, tmp_path):
    """Makes clusters that are not yet started. Each must stop cleanly after the test."""
    clusters = []
    numbers = itertools.count()

    def make(size=3, flags=STEADY, pg=False):
        directory = tmp_path / f"cluster{next(numbers)}"
        directory.mkdir()
        clusters.append(Cluster(binary, directory, size, flags, pg))
        return clusters[-1]

    yield make
    for made in clusters:
        made.stop()


@pytest.fixture
def make_proxy(binary, tmp_path):
    """Makes proxies to the addresses "A,B,C" that are not yet started. Each must stop cleanly."""
    numbers = itertools.count()
    with contextlib.ExitStack() as stack:

        def make(connect, *flags):
            made = Proxy(binary, tmp_path / f"proxy{next(numbers)}", connect, flags)
            return stack.enter_context(contextlib.closing(made))

        yield make


@pytest.fixture
def terminal(binary, tmp_path):
    """Runs the manual's shell commands."""
    with Terminal(binary, tmp_path / "terminal") as opened:
        yield opened


@pytest.fixture
def cluster(make_cluster):
    """Three running nodes."""
    return make_cluster().start()


@pytest.fixture
def node(make_cluster):
    """A running cluster of one."""
    return make_cluster(1).start().nodes[0]
