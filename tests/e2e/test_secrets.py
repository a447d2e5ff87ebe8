"""Certificates near the ends of their lives, and passwords on command lines."""

import pathlib
import signal
import subprocess
import time

import pytest
from certificates import Authority
from cluster import eventually
from test_roles import FLAGS, ROOT, leader_of, login
from test_tls import reload, run, served_name
from web import Metrics, with_http

DAY_S = 86400


@pytest.fixture
def authority(tmp_path):
    made = Authority(tmp_path / "authority")
    redate(made, "ca", -1000 * DAY_S, 3650)
    return made


def redate(authority, name, begins_in_s, days):
    """Signs a certificate again. Returns about when it expires."""
    path = authority.directory / f"{name}.pem"
    x509 = ["openssl", "x509", "-copy_extensions", "copy"]
    key = ["-key", path.with_suffix(".key")]
    request = subprocess.check_output([*x509, "-x509toreq", "-in", path, *key])
    signer = key if name == "ca" else ["-CA", authority.ca, "-CAkey", authority.key]
    sign = ["faketime", "-f", f"{begins_in_s:+}", *x509, "-req", *signer, "-days", str(days)]
    subprocess.run([*sign, "-out", path], input=request, check=True)
    return pytest.approx(time.time() + begins_in_s + days * DAY_S, abs=30)


@pytest.mark.parametrize("name, flag", [("node0", "tls-cert"), ("ca", "tls-ca")])
def test_an_expiry_is_announced(make_cluster, authority, name, flag):
    cluster = authority.secure(make_cluster(1))
    expiry = redate(authority, name, -334 * DAY_S, 365)
    (node,) = with_http(cluster).nodes
    assert Metrics(node)("certificate_expiry_time_seconds", file=flag) == expiry

    # This one's last 30 days begin in a moment.
    expiry = redate(authority, name, -335 * DAY_S + 4, 365)
    reload(node, "reloaded the TLS files")
    assert "expires" not in node.log()
    eventually(lambda: f'{name}.pem" expires at' in node.log())
    metrics = Metrics(node)
    until = metrics("certificate_expiry_time_seconds", file=flag)
    assert until == expiry
    assert until - metrics("certificate_start_time_seconds", file=flag) == 365 * DAY_S
    assert node.log().count("expires") == 1


def test_a_short_life_is_no_reason_to_warn_before_its_last_quarter(make_cluster, authority):
    cluster = authority.secure(make_cluster(1))
    redate(authority, "node0", -DAY_S * 3 // 4 + 4, 1)
    began = time.monotonic()
    (node,) = cluster.start().nodes
    eventually(lambda: "expires at" in node.log())
    assert time.monotonic() - began > 3


@pytest.mark.parametrize("name", ["node0", "ca"])
def test_a_start_waits_for_a_certificate_that_is_not_valid_yet(make_cluster, authority, name):
    cluster = authority.secure(make_cluster(1))
    (node,) = cluster.nodes
    redate(authority, name, DAY_S, 365)
    status, output = run(*node.command, "--check")
    assert status == 0 and f'{name}.pem" is not valid until' in output
    node.start()
    eventually(lambda: "is not valid until" in node.log())
    node.process.terminate()
    assert node.wait() == 0

    redate(authority, name, 4, 365)
    node.start()
    eventually(lambda: node.log().count("is not valid until") == 2)
    node.process.send_signal(signal.SIGHUP)
    eventually(node.serves)


def test_a_flaw_that_waiting_does_not_mend_stops_the_start(make_cluster, authority):
    node = authority.secure(make_cluster(2), hosts="DNS:db.test").nodes[0]
    redate(authority, "node0", DAY_S, 365)
    status, output = run(*node.command)
    assert status == 2 and "does not name the host" in output


def test_a_reload_waits_for_a_certificate_that_is_not_valid_yet(make_cluster, authority):
    (node,) = authority.secure(make_cluster(1)).start().nodes
    files = authority.issue("renewed")
    redate(authority, "renewed", 4, 365)
    for renewed in files:
        renewed.replace(renewed.with_stem("node0"))
    reload(node, "is not valid until")
    assert served_name(node) == "node0"
    eventually(lambda: served_name(node) == "renewed")


def shown_by_ps(process):
    return pathlib.Path(f"/proc/{process.pid}/cmdline").read_text()


@pytest.mark.parametrize("words", [["--admin-password", ROOT], [f"--admin-password={ROOT}"]])
def test_the_password_of_a_node_does_not_stay_in_ps(make_cluster, words):
    cluster = make_cluster(1, words)
    cluster.nodes[0].start()
    shown = shown_by_ps(leader_of(cluster).process)
    assert "--admin-password" in shown and shown.endswith("*" * len(ROOT) + "\0")


def test_a_password_in_a_statement_does_not_stay_in_ps(make_cluster, binary):
    cluster = make_cluster(1, FLAGS)
    cluster.nodes[0].start()
    node = leader_of(cluster)
    statements = "CREATE ROLE app PASSWORD 'hunter2'; CREATE COLLECTION a; SUBSCRIBE TO a"
    with subprocess.Popen(
        [binary, "sql", "--connect", node.address, "-c", statements],
        env={"TIDELINE_USER": "admin", "TIDELINE_PASSWORD": ROOT},
        stdout=subprocess.PIPE,
    ) as shell:
        try:
            assert shell.stdout.readline() == b"CREATE ROLE\n"
            assert "PASSWORD '*******'; CREATE COLLECTION a" in shown_by_ps(shell)
        finally:
            shell.kill()
    login(node, "app", "hunter2").close()
