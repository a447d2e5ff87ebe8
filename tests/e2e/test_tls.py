"""TLS on every port, and who may be a peer."""

import os
import re
import signal
import socket
import ssl
import struct
import subprocess

import pytest
from certificates import Authority
from cluster import Node, eventually
from rpc import PATIENCE_S, Connection, RpcError

SSL_REQUEST = struct.pack("!II", 8, 80877103)
GSS_REQUEST = struct.pack("!II", 8, 80877104)
PREFACE = b"\xc1TL\x01"
# What a node logs once a peer's frame has got through to its replica.
HEARD = "ignored a peer's message"


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "authority")


@pytest.fixture
def stranger(tmp_path):
    return Authority(tmp_path / "stranger")


@pytest.fixture
def secure(make_cluster, authority):
    return authority.secure(make_cluster(1, pg=True)).start().nodes[0]


def run(*command, stdin="", cwd=None, **variables):
    done = subprocess.run(
        command,
        input=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        cwd=cwd,
        env={**os.environ, **variables},
        timeout=PATIENCE_S,
    )
    return done.returncode, done.stdout


def shell(binary, address, ca, statement="SELECT ts();"):
    return run(binary, "sql", "--connect", address, stdin=statement, TIDELINE_TLS_CA=str(ca))


def psql(address, options):
    host, port = address.split(":")
    return ["psql", "-XAt", f"host={host} port={port} {options}"]


def dial(address):
    return Connection(address).socket


def read_all(connection):
    data = b""
    try:
        while more := connection.recv(4096):
            data += more
    except (ssl.SSLError, ConnectionError):
        pass
    return data


def speak_as_peer(node, authority, files, claim):
    """Returns whether the node took the connection for a peer's, and sent it a sign of life."""
    context = authority.client()
    context.set_alpn_protocols(["tideline-peer"])
    if files is not None:
        context.load_cert_chain(*files)
    frames = b"".join(struct.pack("<I", len(text)) + text for text in (claim.encode(), b"?"))
    with Connection(node.address, tls=context) as peer:
        try:
            peer.socket.sendall(PREFACE + frames)
            return peer.socket.recv(1) == b"\0"
        except (ssl.SSLError, ConnectionError):
            return False


def served_name(node):
    with node.connect() as connection:
        return dict(part[0] for part in connection.socket.getpeercert()["subject"])["commonName"]


def reload(node, words):
    before = node.log().count(words)
    node.process.send_signal(signal.SIGHUP)
    eventually(lambda: node.log().count(words) > before, words)


def test_a_cluster_replicates_large_entries_and_fails_over(make_cluster, authority, binary):
    cluster = authority.secure(make_cluster(), unit=None).start()
    names = [f"c{i:0>60}" for i in range(1500)]
    with cluster.connect() as connection:
        for request in [connection.send("sql", f"CREATE COLLECTION {name}") for name in names]:
            connection.result(request)
    cluster.leader().kill()
    with cluster.connect() as connection:
        assert len(connection.call("frontiers", names * 20)) == len(names) * 20
    status, output = shell(binary, cluster.connect_flag, authority.ca, "SHOW COLLECTIONS;")
    assert status == 0 and all(name in output for name in names)


def test_a_node_joins_through_a_follower(make_cluster, authority, binary, tmp_path):
    cluster = authority.secure(make_cluster()).start()
    flags = ["--join", cluster.followers()[0].address, *authority.flags("new")]
    new = Node(binary, tmp_path / "new", cluster.reserve_address(), flags)
    new.tls = authority.client()
    cluster.nodes.append(new)
    new.start()
    connect = ["--connect", cluster.connect_flag, "--tls-ca", authority.ca]
    status, output = run(binary, "member", "add", new.address, *connect)
    assert status == 0, output
    eventually(lambda: new.status()["leader"] == cluster.leader().address, "the new member")
    status, output = run(binary, "status", *connect)
    assert status == 0 and "leader" in output


def test_the_library_says_why_it_cannot_connect(secure, node, authority, stranger, binary):
    for address, ca, words in [
        (secure.address, stranger.ca, "its TLS certificate is refused"),
        (secure.address, "system", "its TLS certificate is refused"),
        (secure.address, "", "this node speaks only TLS"),
        (secure.address, authority.key, "as the TLS authority"),
        (secure.address, "missing.pem", "No such file"),
        (node.address, authority.ca, "it does not speak TLS"),
    ]:
        status, output = shell(binary, address, ca)
        assert status != 0 and words in output and "within" not in output, output


@pytest.mark.parametrize(
    "hosts, good, bad",
    [("IP:127.0.0.1", "127.0.0.1", "localhost"), ("DNS:localhost", "localhost", "127.0.0.1")],
)
def test_the_library_checks_the_host(make_cluster, authority, binary, hosts, good, bad):
    node = authority.secure(make_cluster(1), hosts=hosts).nodes[0]
    node.tls.check_hostname = False
    node.start()
    eventually(node.serves)
    port = node.address.split(":")[1]
    status, output = shell(binary, f"{bad}:{port}", authority.ca)
    assert status != 0 and "mismatch" in output
    assert shell(binary, f"{bad}:{port},{good}:{port}", authority.ca)[0] == 0


def test_a_plain_client_gets_one_error(secure):
    with Connection(secure.address) as connection:
        connection.last_id = 70000
        with pytest.raises(RpcError, match="permission_denied: this node speaks only TLS"):
            connection.call("status")
        assert read_all(connection.socket) == b""


def test_psql(secure, authority):
    for address in (secure.pg_address, secure.address):
        verified = psql(address, f"sslmode=verify-full sslrootcert={authority.ca}")
        status, output = run(*verified, "-c", "SELECT ts()", "-c", r"\conninfo")
        assert status == 0 and re.match(r"\d{13}", output) and "TLSv1.3" in output
        status, output = run(*psql(address, "sslmode=disable"), "-c", "SELECT ts()")
        assert status != 0 and "FATAL:  this server speaks only TLS" in output


def test_psql_cancels_in_plain_text(secure):
    with secure.connect() as connection:
        connection.sql("CREATE COLLECTION stalled")
        command = [*psql(secure.pg_address, "sslmode=require"), "-c", "SELECT ts() FROM stalled"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as client:
            try:
                eventually(lambda: connection.sql("SHOW HOLDS"), "the read to wait")
                client.send_signal(signal.SIGINT)
                assert re.search("ERROR: .*cancel", client.communicate(timeout=PATIENCE_S)[1])
            finally:
                client.kill()


def test_plain_text_may_not_follow_a_request_for_tls(secure):
    with dial(secure.pg_address) as connection:
        connection.sendall(SSL_REQUEST + b"Q")
        assert re.match(b"E.*C08P01\0Mplain text follows", read_all(connection), re.DOTALL)


def test_a_request_for_tls_may_follow_one_for_gss_and_come_in_pieces(secure):
    with dial(secure.pg_address) as connection:
        connection.sendall(GSS_REQUEST)
        assert connection.recv(9) == b"N"
        for byte in SSL_REQUEST:
            connection.sendall(bytes([byte]))
            assert secure.serves()
        assert connection.recv(9) == b"S"
        secure.tls.wrap_socket(connection, server_hostname="localhost").close()


def test_a_stalled_handshake_holds_nobody_up_and_is_ended(secure):
    with secure.connect() as patient, dial(secure.address) as mute, dial(secure.address) as slow:
        slow.sendall(b"\x16\x03\x01")
        assert secure.serves()
        assert read_all(mute) == read_all(slow) == b""
        patient.call("ping")


def test_damaged_records_end_only_their_connection(secure):
    with secure.connect() as connection:
        connection.call("ping")
        socket.socket.send(connection.socket, b"\x17\x03\x03\x00\x20" + bytes(32))
        assert read_all(connection.socket) == b""
    assert secure.serves()


@pytest.mark.parametrize(
    "traits, claim, words",
    [
        ({"unit": None}, None, HEARD),
        ({}, "127.0.0.1:1", HEARD),
        ({"unit": None}, "127.0.0.1:1", "no member that this node knows of"),
        ({"unit": "web", "hosts": "DNS:web.test"}, "web.test:1", "no member that this node"),
        ({"hosts": "DNS:web.test"}, None, "its certificate does not name"),
        ({"hosts": "DNS:*.db.test"}, "a.db.test:1", "its certificate does not name"),
        ({"usage": "serverAuth"}, None, "certificate purpose"),
    ],
)
def test_who_is_a_peer(secure, authority, traits, claim, words):
    files = authority.issue("peer", **traits)
    assert speak_as_peer(secure, authority, files, claim or secure.address) == (words == HEARD)
    eventually(lambda: words in secure.log(), words)
    assert (HEARD in secure.log()) == (words == HEARD)


def test_a_client_is_no_peer(secure, authority, stranger):
    assert not speak_as_peer(secure, authority, None, secure.address)
    assert not speak_as_peer(secure, authority, stranger.issue("peer"), secure.address)
    for connection in (secure.connect(), Connection(secure.address)):
        with connection:
            connection.socket.sendall(PREFACE + b"\x01\0\0\0?")
            assert read_all(connection.socket) != b"\0"
    assert HEARD not in secure.log()


def test_a_member_under_another_authority_is_named(make_cluster, authority, stranger):
    cluster = make_cluster(2)
    for node, signer in zip(cluster.nodes, (authority, stranger)):
        node.command += signer.flags("node")
        node.tls = signer.client()
        node.start()
    words = f"cannot reach the peer {cluster.addresses[1]}: its TLS certificate is refused"
    eventually(lambda: words in cluster.nodes[0].log(), words)


def test_reloading(secure, authority, stranger):
    cert, key = authority.directory / "node0.pem", authority.directory / "node0.key"
    new_cert, new_key = authority.issue("renewed")
    with secure.connect() as earlier:
        cert.write_bytes(new_cert.read_bytes())
        reload(secure, "kept the old TLS files: cannot use")
        assert "mismatch" in secure.log() and served_name(secure) == "node0"
        for target, source in zip((cert, key), stranger.issue("foreign")):
            target.write_bytes(source.read_bytes())
        reload(secure, "is not valid under the authority")
        assert served_name(secure) == "node0"
        new_cert.replace(cert)
        new_key.replace(key)
        reload(secure, "reloaded the TLS files")
        assert served_name(secure) == "renewed"
        earlier.call("ping")


@pytest.fixture
def founder_and_joiner(make_cluster, authority):
    """A node that runs alone, and one that will ask to join it."""
    cluster = authority.secure(make_cluster(2))
    for node in cluster.nodes:
        flag = node.command.index("--peers")
        del node.command[flag], node.command[flag]
    founder, joiner = cluster.nodes
    joiner.command += ["--join", founder.address]
    founder.start()
    cluster.leader()
    return founder, joiner


@pytest.mark.parametrize("invited", [False, True])
def test_a_node_that_peers_would_refuse_stays_alone(founder_and_joiner, authority, binary, invited):
    founder, joiner = founder_and_joiner
    connect = ["--connect", founder.address, "--tls-ca", authority.ca]
    if invited:
        assert "is invited" in run(binary, "member", "add", joiner.address, *connect)[1]
    authority.issue("node0", usage="serverAuth")
    reload(founder, "reloaded the TLS files")
    joiner.start()
    refusal = re.compile(f"cannot add {joiner.address}: .* extendedKeyUsage=serverAuth,clientAuth")
    eventually(lambda: refusal.search(founder.log()), "the refusal")

    founder.kill()
    founder.start()
    eventually(lambda: len(refusal.findall(founder.log())) >= 2, "the refusal after a restart")
    assert founder.status()["members"] == [founder.address]

    authority.issue("node0")
    reload(founder, "reloaded the TLS files")
    eventually(joiner.serves, "the new member")


def test_a_lone_node_adds_nobody_unless_its_certificate_names_it(make_cluster, authority, binary):
    cluster = authority.secure(make_cluster(1), hosts="DNS:localhost")
    node = cluster.nodes[0]
    node.tls.check_hostname = False
    cluster.start()
    connect = [
        "--connect",
        node.address.replace("127.0.0.1", "localhost"),
        "--tls-ca",
        authority.ca,
    ]
    status, output = run(binary, "member", "add", cluster.reserve_address(), *connect)
    why = f"does not name the host of {node.address}"
    assert status == 1 and why in output
    status, checked = run(*node.command, "--check")
    assert status == 0
    for text in (checked, node.log()):
        assert re.search(f"only a cluster of one can use these TLS files: .* {why}", text)


def test_peers_that_no_flag_names_count_for_the_certificate(founder_and_joiner, authority):
    founder, joiner = founder_and_joiner
    joiner.start()
    eventually(joiner.serves, "the new member")
    assert "only a cluster of one" not in founder.log() + run(*founder.command, "--check")[1]
    authority.issue("node0", usage="serverAuth")
    reload(founder, "kept the old TLS files")
    founder.kill()
    founder.start()
    assert founder.wait() == 2 and founder.log().count("serverAuth,clientAuth") == 2


def test_bad_files_stop_the_start(binary, authority, tmp_path):
    good = authority.flags("good")
    locked = tmp_path / "locked.key"
    run("openssl", "pkey", "-in", good[3], "-aes256", "-passout", "pass:word", "-out", locked)
    for flags, words in [
        (good[:4], "--tls-ca is missing"),
        ([*good[:3], locked, *good[4:]], "no pass phrase"),
        ([*good[:5], tmp_path], "not a regular file"),
        (authority.flags("elsewhere", hosts="DNS:db.test"), "does not name the host of 127.0.0.1"),
        (authority.flags("server", usage="serverAuth"), "serverAuth,clientAuth"),
    ]:
        peers = ["--listen", "127.0.0.1:1", "--peers", "127.0.0.1:1,127.0.0.1:2"]
        status, output = run(binary, "serve", "--data", tmp_path / "data", *peers, *flags)
        assert status == 2 and words in output, output


def test_a_broken_configuration_of_openssl_is_named(binary, authority, tmp_path):
    broken = tmp_path / "openssl.cnf"
    broken.write_text(
        "openssl_conf = init\n[init]\nproviders = providers\n"
        "[providers]\nnull = none\n[none]\nactivate = 1\n"
    )
    flags = authority.flags("good")
    for command in [
        ["serve", "--check", "--data", tmp_path / "data", *flags],
        ["status", "--connect", "127.0.0.1:1", *flags[4:]],
    ]:
        status, output = run(binary, *command, OPENSSL_CONF=str(broken))
        assert status == 2 and "OPENSSL_CONF" in output, output


@pytest.mark.parametrize("port", ["--listen", "--pg", "--http"])
def test_beyond_loopback_needs_tls_and_a_password(binary, authority, tmp_path, port):
    """The data directory is a file, so the node ends there at the latest. Its network is empty."""
    tls, password = authority.flags("node"), ["--admin-password", "a long secret"]
    serve = ["unshare", "--map-root-user", "--net", binary, "serve", "--data", authority.ca]
    for address, flags, words in [
        ("0.0.0.0:6880", [], "needs TLS (--tls-cert, --tls-key and --tls-ca) and --admin-pass"),
        ("[::]:6880", tls, "needs --admin-password-file;"),
        ("0.0.0.0:6880", password, "needs TLS (--tls-cert, --tls-key and --tls-ca);"),
    ]:
        status, output = run(*serve, port, address, *flags)
        assert status == 2 and f"{port} {address} is beyond loopback, which {words}" in output
    for flags in (tls + password, ["--insecure"]):
        status, output = run(*serve, port, "0.0.0.0:6881", *flags)
        assert status == 1 and "which needs" not in output, output
        assert ("is open beyond loopback" in output) == ("--insecure" in flags)


def test_https_follows_a_reload(make_cluster, authority):
    cluster = authority.secure(make_cluster(1))
    node, address = cluster.nodes[0], cluster.reserve_address()
    node.command += ["--http", address]
    cluster.start()
    for name in ("node0", "renewed"):
        with Connection(address, tls=node.tls) as connection:
            assert (("commonName", name),) in connection.socket.getpeercert()["subject"]
            connection.socket.sendall(b"GET /leader HTTP/1.0\r\n\r\n")
            assert re.match(rb"HTTP/1.\d 200", read_all(connection.socket))
        for renewed in authority.issue("renewed"):
            renewed.replace(renewed.with_stem("node0"))
        reload(node, "reloaded the TLS files")
    with dial(address) as connection:
        connection.sendall(b"GET /leader HTTP/1.0\r\n\r\n")
        assert re.match(rb"HTTP/1.\d 400", read_all(connection))
