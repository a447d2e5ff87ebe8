"""The tarball's program, which has every library but glibc inside."""

import platform
import re
import shutil
import tarfile

import pytest
from certificates import Authority
from cluster import Cluster
from test_addresses import Names, port_of, rename
from test_tls import run

pytestmark = pytest.mark.xdist_group("tarball")


@pytest.fixture(scope="module")
def unpacked(release_binary, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tarball")
    (tarball,) = release_binary.parent.glob("tideline-*.tar.gz")
    with tarfile.open(tarball) as opened:
        assert [m.name.split("/", 1)[1] for m in opened if m.isfile() and m.mode & 0o111] == [
            "bin/tideline"
        ]
    assert run("tar", "-xf", tarball, "--strip-components=1", "-C", folder) == (0, "")
    return folder


@pytest.fixture
def program(unpacked):
    return unpacked / "bin/tideline"


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "authority")


@pytest.fixture
def cluster(program, tmp_path):
    made = Cluster(program, tmp_path, flags=("--election-timeout-ms", "1000"))
    yield made
    made.stop()


def test_it_needs_only_glibc(program):
    headers = run("objdump", "-p", program)[1]
    needed = re.findall(r"NEEDED +(\S+)", headers)
    assert {name for name in needed if not name.startswith("ld-")} == {"libc.so.6"}
    # The manual promises a version only for a build on Debian 12.
    if platform.freedesktop_os_release()["VERSION_CODENAME"] == "bookworm":
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers))) == 34


def test_the_terms_of_what_it_contains_come_along(unpacked):
    docs = unpacked / "share/doc/tideline"
    sources = dict(map(str.split, (docs / "libraries/sources.txt").read_text().splitlines()))
    assert {"jansson", "libedit", "libevent", "libidn", "lmdb", "openssl"} <= set(sources)
    assert "LGPL" in (docs / "libraries/libidn-dev.copyright").read_text()
    assert "Apache License" in (docs / "libraries/common-licenses/Apache-2.0").read_text()
    assert "libidn" in (docs / "NOTICE").read_text()
    assert (docs / "libraft/LGPL-3").exists()


def test_names_under_tls(program, cluster, authority, build, tmp_path):
    names = Names(build, tmp_path / "names")
    addresses = rename(cluster, names)
    for i, node in enumerate(cluster.nodes):
        node.command += authority.flags(f"n{i}", hosts=f"DNS:n{i}.test")
        node.tls = authority.client()
        node.tls.check_hostname = False
    cluster.start()
    ask = [program, "sql", "-c", "SELECT next_ts()", "--tls-ca", authority.ca, "--connect"]
    for address in addresses:
        assert "(1 row)" in run(*ask, address, **names.environment)[1]
    names.set("other.test", "127.0.0.1")
    stranger = f"other.test:{port_of(cluster.nodes[0])}"
    assert "mismatch" in run(*ask, stranger, **names.environment)[1]


def test_it_finds_each_systems_authorities_in_a_root_with_only_glibc(
    program, cluster, authority, tmp_path
):
    authority.secure(cluster).start()
    root = tmp_path / "root"
    glibc = re.findall(r"/\S+", run("ldd", program)[1])
    (root / "etc").mkdir(parents=True)
    assert run("cp", "--parents", "--dereference", *glibc, root) == (0, "")
    shutil.copy(program, root)
    (root / "etc/nsswitch.conf").write_text("hosts: files\n")
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    ask = ["unshare", "--map-root-user", "--root", root, "/tideline", "sql", "--tls-ca", "system"]
    ask += ["--connect", f"localhost:{port_of(cluster.leader())}", "-c", "SELECT next_ts()"]
    ask = ["env", "--unset", "SSL_CERT_FILE", "--unset", "SSL_CERT_DIR", *ask]

    assert "certificate is refused" in run(*ask)[1]
    for path in (
        "etc/ssl/certs/ca-certificates.crt",
        "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
        "etc/ssl/ca-bundle.pem",
    ):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(authority.ca, root / path)
        assert "(1 row)" in run(*ask)[1], path
        (root / path).unlink()
