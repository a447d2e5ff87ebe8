"""The installed library, building programs against it, and clients that a test drives."""

import contextlib
import os
import re
import subprocess

import pytest

from programs import Puppet, output_of


@pytest.fixture(scope="session")
def installed(build, tmp_path_factory):
    """The prefix at which the build's library is installed."""
    prefix = tmp_path_factory.mktemp("prefix")
    output_of("cmake", "--install", build, "--prefix", prefix, "--component", "library")
    return prefix


@pytest.fixture(scope="session")
def compiler(build):
    """The build's compiler, with the sanitizers that its library needs."""
    cache = (build / "CMakeCache.txt").read_text()
    sanitize = ["-fsanitize=address,undefined"] if "TIDELINE_SANITIZE:BOOL=ON" in cache else []
    return [re.search(r"^CMAKE_C_COMPILER:\w+=(.*)$", cache, re.M)[1], *sanitize]


@pytest.fixture(scope="session")
def build_project(installed, compiler, tmp_path_factory):
    """Builds a CMake project against the installed library, and gives its build folder."""

    def build(source):
        folder = tmp_path_factory.mktemp("project")
        prefix = f"-DCMAKE_PREFIX_PATH={installed}"
        output_of("cmake", "-GNinja", "-S", source, "-B", folder, prefix, CC=" ".join(compiler))
        output_of("cmake", "--build", folder)
        return folder

    return build


@pytest.fixture
def puppet(build):
    with contextlib.ExitStack() as stack:

        def start(addresses, lease_ms=10000, *cluster, **variables):
            process = subprocess.Popen(
                [build / "tests/library/library_puppet", str(lease_ms), *cluster],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
                env={**os.environ, "TIDELINE_CONNECT": addresses, **variables},
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return Puppet(process)

        yield start
