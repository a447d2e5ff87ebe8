"""The installed library, as a program outside this tree meets it."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROJECT = """\
cmake_minimum_required(VERSION 3.21)
project(example C)
find_package(tideline 0.1 REQUIRED)
add_executable(example example.c)
target_link_libraries(example tideline::tideline)
"""


def output_of(*command, **variables):
    done = subprocess.run(
        command, capture_output=True, text=True, env={**os.environ, **variables}, timeout=120
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def library(build, tmp_path_factory):
    """The installed libtideline.so.0."""
    prefix = tmp_path_factory.mktemp("prefix")
    output_of("cmake", "--install", build, "--prefix", prefix, "--component", "library")
    (found,) = prefix.rglob("libtideline.so.0")
    return found


@pytest.fixture(scope="module")
def compiler(build):
    """The build's compiler, with the sanitizers that its library needs."""
    cache = (build / "CMakeCache.txt").read_text()
    sanitize = ["-fsanitize=address,undefined"] if "TIDELINE_SANITIZE:BOOL=ON" in cache else []
    return [re.search(r"^CMAKE_C_COMPILER:\w+=(.*)$", cache, re.M)[1], *sanitize]


@pytest.fixture
def example(tmp_path):
    (code,) = re.findall(r"```c\n(.*?)```", (ROOT / "docs" / "library.md").read_text(), re.S)
    (tmp_path / "example.c").write_text(code)
    return tmp_path / "example.c"


def test_it_exports_exactly_what_the_header_declares(library):
    header = (ROOT / "rpc" / "client" / "tideline.h").read_text()
    declared = set(re.findall(r"^TL_API [^(]*\b(tl_\w+)\(", header, re.M))
    symbols = output_of("nm", "--dynamic", "--defined-only", library)
    assert set(re.findall(r" [^A] (\w+)", symbols)) == declared
    assert "tl_next" in declared


def test_it_needs_none_of_the_servers_libraries(library):
    needed = re.findall(r"NEEDED +(\S+)", output_of("objdump", "-p", library))
    assert any("event" in name for name in needed)
    assert not [name for name in needed if "raft" in name or "lmdb" in name]


def test_the_guides_example_runs_with_pkg_config(library, compiler, example, node):
    folder = str(library.parent)
    flags = output_of(
        "pkg-config", "--cflags", "--libs", "tideline", PKG_CONFIG_PATH=f"{folder}/pkgconfig"
    )
    program = example.with_suffix("")
    strict = ["-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    output_of(*compiler, *strict, example, *shlex.split(flags), "-o", program)
    printed = output_of(program, LD_LIBRARY_PATH=folder, TIDELINE_CONNECT=node.address)
    assert printed == "wrote at 1, read at 1\n"


def test_the_guides_example_builds_with_cmake(library, compiler, example):
    source = example.parent
    (source / "CMakeLists.txt").write_text(PROJECT)
    package = f"-Dtideline_DIR={library.parent}/cmake/tideline"
    output_of(
        "cmake", "-GNinja", "-S", source, "-B", source / "build", package, CC=" ".join(compiler)
    )
    output_of("cmake", "--build", source / "build")
    assert "libtideline.so.0" in output_of("objdump", "-p", source / "build" / "example")
