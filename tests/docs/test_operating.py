"""The examples for someone who runs a cluster."""

import json
import re
import shutil
import subprocess

import pytest
from cluster import eventually
from manual import ROOT, example
from rpc import Connection

HOSTS = "db1", "db2", "db3"
MEMBERS = [f"{host}.example:6880" for host in HOSTS]


@pytest.fixture
def secrets(terminal):
    """A folder with an authority, a node's certificate for loopback, and a password."""
    folder = terminal.host("authority") / "etc/tideline"
    terminal.run(example("docs/tls.md", "openssl"), cwd=folder)
    (folder / "admin-password").write_text("a long password\n")
    return folder


@pytest.fixture
def members(terminal, cluster):
    for written, node in zip(MEMBERS, [cluster.leader(), *cluster.followers()]):
        terminal.addresses[written] = node.address
    terminal.environment["TIDELINE_CONNECT"] = cluster.connect_flag
    return cluster


def on_host(host, text):
    return re.sub(r"(listen|http)( =)? db1", rf"\1\2 {host}", text)


def await_one_leader(terminal, status):
    def roles():
        output = terminal.run(f"{status.strip()} || true")
        return sorted(re.findall(r"^ \S+ +\| (\w+)", output, re.M)[1:])

    eventually(lambda: roles() == ["follower", "follower", "leader"], "a cluster")


def test_starting_a_cluster(terminal, secrets):
    for host in HOSTS:
        folder = terminal.host(host) / "etc/tideline"
        shutil.copytree(secrets, folder, dirs_exist_ok=True)
        terminal.run(example("docs/operating.md", "chmod"))
        settings = on_host(host, example("docs/operating.md", "peers ="))
        (folder / "tideline.conf").write_text(terminal.localize(settings))
        terminal.start(example("docs/operating.md", "systemctl"))
    await_one_leader(terminal, example("docs/operating.md", "tideline status"))


def test_tls_by_flags(terminal, secrets):
    for host in HOSTS:
        terminal.host(host)
        terminal.start(on_host(host, example("docs/tls.md", "tideline serve")), cwd=secrets)
    login = f"--tls-ca {secrets}/ca.pem --user admin --password-file {secrets}/admin-password"
    await_one_leader(terminal, f"tideline status --connect {MEMBERS[0]} {login}")


def test_the_settings_file(terminal, secrets):
    settings = terminal.localize(example("docs/configuration.md", "peers ="))
    (secrets / "tideline.conf").write_text(settings)
    output = terminal.run("tideline serve --config /etc/tideline/tideline.conf --check")
    assert set(re.findall(r"^(\S+) = .*# file", output, re.M)) == set(
        re.findall(r"^(\S+) =", settings, re.M)
    )


def test_the_log(terminal, node):
    terminal.addresses["127.0.0.1:6880"] = node.address
    serve = "tideline serve --data data --listen 127.0.0.1:6880 --log-level error --log-format"
    output = "".join(terminal.run(f"{serve} {form}", status=1) for form in ("text", "json"))
    shown = terminal.localize(example("docs/configuration.md", "cannot listen"))
    time = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"
    assert re.sub(time, "", output) == re.sub(time, "", shown)


def test_a_container(terminal, secrets):
    shutil.copytree(secrets, terminal.host("db1") / "etc/tideline/secrets")
    terminal.run(example("docs/installing.md", "docker build"), cwd=ROOT)
    output = terminal.run(example("docs/installing.md", "--publish"))
    assert re.search("^advertise = .*# variable", output, re.M), output


def test_monitoring(terminal, secrets):
    terminal.environment["TIDELINE_LISTEN"] = terminal.address("127.0.0.1:6880")
    terminal.environment["no_proxy"] = "127.0.0.1"
    terminal.start(example("docs/monitoring.md", "--http"))
    terminal.await_leader("127.0.0.1:6880")
    shown = example("docs/monitoring.md", "tideline_is_leader 1")
    assert terminal.run(example("docs/monitoring.md", "curl")) == shown

    (secrets / "prometheus.yml").write_text(example("docs/monitoring.md", "scrape_configs"))
    (secrets / "password.txt").write_text("a password")
    shutil.copy(ROOT / "packaging/monitoring/alerts.yml", secrets)
    assert "rules found" in terminal.run("promtool check config prometheus.yml", cwd=secrets)


def test_a_proxy(terminal, members):
    terminal.start(example("docs/proxy.md", "tideline proxy"))
    terminal.await_leader("127.0.0.1:6880")
    assert "(1 row)" in terminal.run(example("docs/proxy.md", "tideline sql"))


def test_moving_a_member(terminal, members):
    def header(table):
        return table.split("\n")[0].split()

    listing = example("docs/membership.md", "member list")
    assert header(terminal.run(listing)) == header(example("docs/membership.md", "| lag"))
    terminal.start(example("docs/membership.md", "--join"))
    eventually(lambda: terminal.address("db4.example:6880") in terminal.run(listing))
    terminal.run(example("docs/membership.md", "transfer-leader"))
    rows = map(json.loads, terminal.run(f"{listing.strip()} --format json").splitlines())
    voters = {row["address"] for row in rows if row["voter"]}
    assert voters == set(map(terminal.address, [*MEMBERS[1:], "db4.example:6880"]))


def test_backup_restore_and_recovery(terminal, members):
    with members.connect() as client:
        client.sql("CREATE TIME DOMAIN bank (TYPE COUNTER)", "CREATE TIME DOMAIN pg (TYPE PG_LSN)")
    terminal.run(example("docs/backup.md", "tideline backup"))
    for node in members.nodes:
        node.stop()

    restored = terminal.start(example("docs/backup.md", "tideline restore"))
    terminal.await_leader(MEMBERS[0])
    with Connection(terminal.address(MEMBERS[0])) as client:
        assert client.sql("SELECT next_ts(1, 'bank')")[0]["ts"] == 90001
        assert client.sql("SELECT ts('pg')")[0]["time"] == "16/B374D848"
    restored.stop()

    output = terminal.run(example("docs/backup.md", "recover"), status=1)
    assert re.search(r"term \d+, index \d+", output) and "had reached 90001" in output


def test_the_certificates_pass_strict_verification(secrets):
    """Python verifies so by default since 3.13."""
    verify = ["openssl", "verify", "-x509_strict", "-CAfile", "ca.pem"]
    for purpose in ("sslserver", "sslclient"):
        subprocess.run([*verify, "-purpose", purpose, "node.pem"], cwd=secrets, check=True)
