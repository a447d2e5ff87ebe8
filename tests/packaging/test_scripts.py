"""What the scripts say and do where packages are missing. Scripts play the package managers."""

import re
import shutil

import pytest
from manual import ROOT
from test_tls import run

HAS_ONLY_CMAKE = {
    "apt-get": ("dpkg-query", "echo 'installed cmake  '"),
    "dnf": ("rpm", '[ "$4" = cmake ]'),
}


@pytest.fixture
def start(tmp_path):
    """Runs a command as a user without root, on a system with only these programs."""

    def run_with(manager, command=(ROOT / "scripts/run",), **programs):
        query, answer = HAS_ONLY_CMAKE[manager]
        for name in "bash", "dirname", "env", "grep", "readlink", "sh", "tr":
            (tmp_path / name).symlink_to(shutil.which(name))
        for name, body in {manager: f'echo "ran {manager} $*"', query: answer, **programs}.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
            (tmp_path / name).chmod(0o755)
        user = ["unshare", "--map-user=1000", "--map-group=1000"]
        return run(*user, "env", f"PATH={tmp_path}", *command)

    return run_with


@pytest.mark.parametrize("sudo", [{}, {"sudo": "exit 1"}], ids=["no sudo", "sudo refuses"])
@pytest.mark.parametrize(
    "manager, expected",
    [
        ("apt-get", r"apt-get update -q && apt-get install -qy .* libraft-dev .* tzdata.*"),
        ("dnf", r"dnf install --assumeyes gcc .* raft-devel .* tzdata"),
    ],
    ids=["Debian", "Fedora"],
)
def test_without_root_it_gives_the_whole_command(start, manager, expected, sudo):
    status, output = start(manager, **sudo)
    command = output.splitlines()[-1].strip()
    assert status == 1 and "Run this as root" in output and f"ran {manager}" not in output
    assert re.fullmatch(expected, command) and "cmake" not in command


def test_it_installs_with_dnf_and_knows_every_name(start):
    output = start("dnf", sudo='exec "$@"', cmake="exit 1")[1]
    assert "ran dnf install --assumeyes gcc" in output and "yourself" not in output


def test_the_command_for_root_also_stops_the_servers_that_it_installs(start, tmp_path):
    script = 'source "$0"; install_missing postgresql redis-server'
    clusters = tmp_path / "clusters"
    clusters.write_text("14 theirs 5432 online\n")
    servers = ("pg_ctlcluster", "service", "systemctl", "update-rc.d")
    output = start(
        "apt-get",
        ("bash", "-c", script, ROOT / "scripts/packages.sh"),
        pg_lsclusters=f"{shutil.which('cat')} {clusters}",
        **dict.fromkeys(servers, 'echo "ran ${0##*/} $*"'),
    )[1]
    command = output.splitlines()[-1].replace("/etc/postgresql", str(tmp_path))

    clusters.write_text("14 theirs 5432 online\n15 main 5433 online\n")
    (tmp_path / "15/main").mkdir(parents=True)
    status, output = run("env", f"PATH={tmp_path}", "sh", "-c", command)
    assert status == 0 and "ran pg_ctlcluster 15 main stop" in output and "theirs" not in output
    assert (tmp_path / "15/main/start.conf").read_text() == "manual\n"
    assert re.search("disable --now redis-server|service redis-server stop", output)
