"""The installed library, as a program outside this tree meets it."""

import re
import shlex
from pathlib import Path

import pytest

import manual
from programs import output_of

ROOT = Path(__file__).resolve().parents[2]
PROJECT = """\
cmake_minimum_required(VERSION 3.21)
project(example C)
find_package(tideline 0.1 REQUIRED)
add_executable(example example.c)
target_link_libraries(example tideline::tideline)
"""


@pytest.fixture(scope="module")
def library(installed):
    (found,) = installed.rglob("libtideline.so.0")
    return found


@pytest.fixture
def example(tmp_path):
    (tmp_path / "example.c").write_text(manual.example("docs/library.md", "int main"))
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


def test_the_guides_example_builds_with_cmake(build_project, example):
    (example.parent / "CMakeLists.txt").write_text(PROJECT)
    program = build_project(example.parent) / "example"
    assert "libtideline.so.0" in output_of("objdump", "-p", program)
