"""Tideline as it is installed outside the checkout: from its package, and from a clone of HEAD.

Both go to temporary folders, and no script of the package is run."""

import gzip
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from cluster import Cluster
from manual import example

ROOT = Path(__file__).resolve().parents[2]
PROJECT = """\
cmake_minimum_required(VERSION 3.21)
project(example C)
find_package(tideline REQUIRED)
add_executable(example example.c)
target_link_libraries(example tideline::tideline)
"""

# One worker makes each installation once.
pytestmark = pytest.mark.xdist_group("install")


def run(*command, **variables):
    """Nothing of the tests' own environment helps the command."""
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        cwd="/",
        timeout=600,
        env={"PATH": "/usr/bin:/bin", **variables},
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def package(release_binary, tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    run("cpack", "--config", release_binary.parent / "CPackConfig.cmake", "-B", folder)
    (made,) = folder.glob("tideline_*.deb")
    return made


@pytest.fixture(scope="module")
def from_package(package):
    run("dpkg-deb", "--extract", package, package.parent / "root")
    return package.parent / "root/usr"


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    source, build, prefix = folder / "source", folder / "source/build", folder / "prefix"
    (folder / ".gitconfig").write_text("[safe]\ndirectory = *\n")
    run("git", "clone", "--depth=1", ROOT.as_uri(), source, HOME=str(folder))
    # Without optimization, for the test's own speed.
    configure = ["cmake", "-GNinja", "-S", source, "-B", build, "-DCMAKE_BUILD_TYPE=None"]
    # The libraft that the scripts unpack where the system's is too old.
    run(*configure, PKG_CONFIG_PATH=str(ROOT / "build/libraft/pkgconfig"))
    run("cmake", "--build", build)
    run("cmake", "--install", build, "--prefix", prefix)
    run("rm", "-rf", source)
    return prefix


@pytest.fixture(params=["from_package", "from_git"])
def prefix(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def address(prefix, tmp_path):
    """Of a cluster of three that the installed program runs."""
    cluster = Cluster(prefix / "bin/tideline", tmp_path, flags=("--election-timeout-ms", "1000"))
    try:
        yield cluster.start().connect_flag
    finally:
        cluster.stop()


def test_it_runs_the_readme(prefix, address):
    output = run(
        prefix / "bin/tideline",
        "sql",
        "--connect",
        address,
        "-c",
        example("README.md", "CREATE HOLD"),
    )
    assert re.search(r"orders +\| named +\| backup", output)


@pytest.mark.parametrize("finder", ["pkg-config", "find_package"])
def test_a_c_program_builds_and_runs(prefix, address, finder, tmp_path):
    (tmp_path / "example.c").write_text(example("docs/library.md", "int main"))
    (library,) = prefix.rglob("libtideline.so.0")
    if finder == "pkg-config":
        flags = run(
            "pkg-config",
            "--cflags",
            "--libs",
            "tideline",
            PKG_CONFIG_PATH=f"{library.parent}/pkgconfig",
        )
        run("cc", tmp_path / "example.c", *shlex.split(flags), "-o", tmp_path / "example")
    else:
        (tmp_path / "CMakeLists.txt").write_text(PROJECT)
        run("cmake", "-GNinja", "-S", tmp_path, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
        run("cmake", "--build", tmp_path)
    printed = run(tmp_path / "example", LD_LIBRARY_PATH=library.parent, TIDELINE_CONNECT=address)
    assert printed == "wrote at 1, read at 1\n"


def test_libraft_is_inside_the_program_and_its_terms_come_along(prefix):
    needed = run("ldd", prefix / "bin/tideline")
    assert "liblmdb" in needed and "libraft" not in needed and "libuv" not in needed
    docs = prefix / "share/doc/tideline"
    assert "Canonical" in (docs / "NOTICE").read_text()
    assert "Apache License" in (docs / "LICENSE").read_text()
    assert {path.name for path in (docs / "libraft").iterdir()} == {"copyright", "LGPL-3", "GPL-3"}


def test_the_library_has_a_soname_and_only_its_own_names(prefix):
    (library,) = prefix.rglob("libtideline.so")
    headers = run("objdump", "-p", library)
    assert re.search(r"SONAME +libtideline\.so\.0$", headers, re.M)
    assert not re.search("NEEDED.*(raft|lmdb)", headers)
    names = re.findall(r" [^A] (\w+)", run("nm", "--dynamic", "--defined-only", library))
    assert {name[:3] for name in names} == {"tl_"}


def test_the_package_declares_what_it_needs(package, from_package):
    assert {path.name for path in from_package.parent.iterdir()} == {"etc", "lib", "usr"}
    assert "TidelineNoLeader" in (from_package / "share/tideline/alerts.yml").read_text()
    depends = run("dpkg-deb", "--field", package, "Depends")
    assert "liblmdb0" in depends and "tzdata-legacy" in depends
    # Their packages have other names in Debian 12 than in 13.
    assert "libraft" not in depends and "msgpack" not in depends
    assert run("dpkg-deb", "--field", package, "Recommends") == "ca-certificates\n"
    assert run("dpkg-deb", "--info", package, "conffiles").split() == [
        "/etc/tideline/tideline.conf",
        "/etc/tideline/tideline-proxy.conf",
    ]


def test_the_unit_is_sound_and_its_command_works(from_package, tmp_path):
    root = from_package.parent
    unit = (root / "lib/systemd/system/tideline.service").read_text()
    unit = re.sub(r"(?<=[= ])/(usr/bin|etc)/tideline", rf"{root}\g<0>", unit)
    path = tmp_path / "tideline.service"
    path.write_text(unit + example("docs/installing.md", "[Service]"))
    assert "tideline" not in run("systemd-analyze", "verify", "--man=no", path)
    run("systemd-analyze", "security", "--offline=yes", "--threshold=20", path)
    command = re.search("^ExecStart=(.*)", unit, re.M)[1].split()
    assert "data = /var/lib/tideline  # file" in run(*command, "--check")


def test_the_proxys_unit_is_sound_and_its_command_works(from_package, tmp_path):
    root = from_package.parent
    unit = (root / "lib/systemd/system/tideline-proxy.service").read_text()
    unit = re.sub(r"(?<=[= ])/(usr/bin|etc)/tideline", rf"{root}\g<0>", unit)
    path = tmp_path / "tideline-proxy.service"
    path.write_text(unit)
    assert "tideline" not in run("systemd-analyze", "verify", "--man=no", path)
    run("systemd-analyze", "security", "--offline=yes", "--threshold=20", path)
    command = re.search("^ExecStart=(.*)", unit, re.M)[1].split()
    assert "listen = 127.0.0.1:6880  # file" in run(*command, "--check", "--connect=127.0.0.1:1")


@pytest.mark.parametrize("name, command", [("tideline", "serve"), ("tideline-proxy", "proxy")])
def test_the_settings_that_are_commented_out_are_keys(from_package, name, command):
    text = (from_package.parent / f"etc/tideline/{name}.conf").read_text()
    keys = re.findall(r"^#([\w-]+) =", text, re.M)
    flags = re.findall(r"--([\w-]+)", run(from_package / "bin/tideline", command, "--help"))
    assert keys and set(keys) <= set(flags)


def test_the_manual_has_every_command_and_flag(from_package, tmp_path):
    page = tmp_path / "tideline.1"
    page.write_bytes(gzip.decompress((from_package / "share/man/man1/tideline.1.gz").read_bytes()))
    assert run("groff", "-man", "-ww", "-z", page) == ""
    manual = run("groff", "-man", "-Tascii", "-P-cbou", page)
    program = from_package / "bin/tideline"
    commands = re.findall(r"^  ([\w-]+)", run(program, "--help"), re.M)
    sections = dict(re.findall(r"^   tideline (\S+)(.*?)(?=^ {0,3}\S)", manual, re.M | re.S))
    assert list(sections) == commands and "serve" in commands
    for command in commands:
        flags = re.findall(r"^ +(?:-\w, )?(--[\w-]+)", run(program, command, "--help"), re.M)
        assert {flag for flag in flags if flag not in sections[command]} == {"--help"}


@pytest.mark.parametrize(
    "typed, offered",
    [
        (["se"], ["serve"]),
        (["proxy", "--tls-c"], ["--tls-ca", "--tls-cert"]),
        (["help", "sq"], ["sql"]),
        (["serve", "--log"], ["--log-level", "--log-format"]),
        (["serve", "--log-format", ""], ["text", "json"]),
        (["sql", "--echo", "--pa"], ["--password-file"]),
        (["sql", "-f", ""], []),
        (["member", "re"], ["remove"]),
    ],
)
def test_completion(from_package, typed, offered):
    program, share = from_package / "bin/tideline", from_package / "share"
    bash = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _tideline "$1"
              echo "${COMPREPLY[@]}" """
    script = share / "bash-completion/completions/tideline"
    assert run("bash", "-c", bash, script, program, *typed).split() == offered
    zsh = """compadd() { print -l -- ${(P)2} }; _files() { print FILES }
             words=("$@"); CURRENT=$#; PREFIX=$words[-1]; source $0"""
    script = share / "zsh/vendor-completions/_tideline"
    assert run("zsh", "-fc", zsh, script, program, *typed).split() == (offered or ["FILES"])
