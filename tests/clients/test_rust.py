"""The Rust client: its own tests, its README, its example, and its TLS against OpenSSL's."""

import json
import os
import pathlib
import re
import shutil
import subprocess
import uuid

import pytest

from certificates import Authority
from cluster import eventually
from rpc import PATIENCE_S

ROOT = pathlib.Path(__file__).resolve().parents[2]
TARGET = ROOT / "build/cargo"
ORACLE = TARGET / "debug/examples/materialize_oracle"

# Cargo locks the target directory, so these would only wait for each other.
pytestmark = pytest.mark.xdist_group("rust")


def environment(**variables):
    return {**{k: v for k, v in os.environ.items() if not k.startswith("TIDELINE_")}, **variables}


def run(*command, cwd=ROOT, **variables):
    done = subprocess.run(
        command, cwd=cwd, env=environment(**variables), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module", autouse=True)
def programs():
    run("cargo", "build", "--locked", "--bins", "--examples")


def test_the_crates_own_tests(node):
    report = run("cargo", "test", "--locked", TIDELINE_TEST_NODE=node.address)
    assert "compile fail ... ok" in report and "scopes::" in report


def test_nothing_that_it_needs_compiles_c():
    tree = run("cargo", "tree", "--locked", "-p", "tideline", "-e", "no-dev", "--prefix", "none")
    crates = {line.split()[0] for line in tree.splitlines()}
    assert "rustls" in crates
    assert not crates & {"cc", "cmake", "pkg-config"}


@pytest.fixture
def checkout(tmp_path):
    """A repository of the working tree's Rust files. Cargo's copies of it go with the test."""
    folder = tmp_path / f"tideline-{uuid.uuid4().hex}"
    listed = run("git", "ls-files", "-co", "--exclude-standard", "*.rs", "*Cargo.*")
    for name in listed.splitlines():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test", "commit", "-m", "All", cwd=folder)
    yield folder
    cargo_home = pathlib.Path(os.environ.get("CARGO_HOME", pathlib.Path.home() / ".cargo"))
    for copy in cargo_home.glob(f"git/*/{folder.name}-*"):
        shutil.rmtree(copy)


def test_the_readme_works_in_a_new_project(node, checkout, tmp_path):
    readme = (ROOT / "clients/rust/README.md").read_text()
    [install] = re.findall(r"```sh\n(.*?)```", readme, re.DOTALL)
    first, job = re.findall(r"```rust\n(.*?)```", readme, re.DOTALL)
    top = "".join(readme.splitlines(keepends=True)[:10])
    assert install in top and first in top

    project = tmp_path / "newcomer"
    run("cargo", "new", "--vcs", "none", project, cwd=tmp_path)
    # With the workspace's versions and features, what it has compiled is used again.
    shutil.copy(ROOT / "Cargo.lock", project)
    run("sh", "-c", install.replace("$HOME/tideline", str(checkout)), cwd=project)
    run("cargo", "add", "tokio-postgres@0.7", cwd=project)
    variables = {
        "CC": "false",
        "CARGO_TARGET_DIR": str(TARGET),
        "CARGO_PROFILE_DEV_DEBUG": "false",
        "CARGO_PROFILE_DEV_INCREMENTAL": "false",
        "TIDELINE_CONNECT": node.address,
    }

    def output_of(program):
        (project / "src/main.rs").write_text(program)
        return run("cargo", "run", cwd=project, **variables)

    assert re.fullmatch(r"\d{13} in domain 1\n", output_of(first))
    assert output_of(job) == "wrote at 1, read at 1\n"


def read_ts(cluster):
    with cluster.connect() as connection:
        return next((row["ts"] for row in connection.sql("SHOW TIMELINES LIKE 'reads'")), 0)


def test_the_oracle_keeps_its_order_through_a_kill_of_the_leader(cluster):
    variables = environment(TIDELINE_CONNECT=cluster.connect_flag)
    pipe = subprocess.PIPE
    with subprocess.Popen([ORACLE], env=variables, stdin=pipe, stdout=pipe, text=True) as oracle:

        def wait_for_writes():
            start = eventually(lambda: read_ts(cluster))
            eventually(lambda: oracle.poll() is not None or read_ts(cluster) > start + 1500)

        wait_for_writes()
        cluster.leader().kill()
        wait_for_writes()
        output, _ = oracle.communicate(timeout=PATIENCE_S)
    assert oracle.returncode == 0
    assert re.fullmatch(r"\d+ writes, all in order\n", output)


@pytest.mark.parametrize(
    "reads, verdict",
    [
        ("applied", "writes, all in order"),
        ("steps", "read_ts gave 1, which is not applied yet"),
        ("fast", "write_ts gave 2, which is not above 101"),
    ],
)
def test_the_oracles_check_tells_the_right_mapping_from_the_wrong(node, reads, verdict):
    with node.connect() as connection:
        connection.sql(
            "CREATE TIME DOMAIN steps (TYPE COUNTER)",
            "CREATE TIMELINE applied (TIME DOMAIN steps, POLICY applied)",
            "CREATE TIMELINE fast (TIME DOMAIN steps, POLICY fast)",
        )
    variables = environment(TIDELINE_CONNECT=node.address)
    done = subprocess.run(
        [ORACLE, "steps", reads], env=variables, input="", capture_output=True, text=True
    )
    assert verdict in done.stdout + done.stderr
    assert (done.returncode == 0) == (reads == "applied")


def test_the_benchmark_counts_its_calls(node):
    with node.connect() as connection:
        connection.sql("CREATE TIME DOMAIN steps (TYPE COUNTER)")
        result = json.loads(run(TARGET / "debug/rate", node.address, "steps", "16", "0.1"))
        assert result["calls"] == connection.call("ts", "steps")[1] >= 16


class KeyedAuthority(Authority):
    """Its keys, and those of the certificates that it issues, are of this kind."""

    def __init__(self, directory, kind):
        self.kind = kind
        super().__init__(directory)

    def make(self, name, subject, *options):
        cert, key = self.directory / f"{name}.pem", self.directory / f"{name}.key"
        new_key = ["-newkey", *self.kind.split(), "-noenc", "-keyout", key]
        run("openssl", "req", "-x509", *new_key, "-out", cert, "-subj", subject, *options)
        return cert, key


@pytest.mark.parametrize(
    "kind",
    [
        "ec -pkeyopt ec_paramgen_curve:P-256",
        "ec -pkeyopt ec_paramgen_curve:P-384",
        "rsa:2048",
        "ed25519",
    ],
)
def test_tls_works_with_each_kind_of_key(make_cluster, tmp_path, kind):
    authority = KeyedAuthority(tmp_path / "authority", kind)
    address = authority.secure(make_cluster(1)).start().addresses[0]
    ca, port = str(authority.ca), address.split(":")[1]
    rate = [TARGET / "debug/rate", f"localhost:{port}", "mz_system", "1", "0"]
    assert json.loads(run(*rate, TIDELINE_TLS_CA=ca))["calls"] >= 1
    assert json.loads(run(*rate, TIDELINE_TLS_CA="system", SSL_CERT_FILE=ca))["calls"] >= 1


def test_tls_trusts_an_intermediate_authority_with_or_without_its_parent(make_cluster, tmp_path):
    authority = Authority(tmp_path / "authority")
    root = authority.ca
    signed = ("-CA", root, "-CAkey", authority.key)
    authority.ca, authority.key = authority.make("middle", "/CN=middle", *signed)
    cluster = authority.secure(make_cluster(1))
    cluster.nodes[0].tls.load_verify_locations(root)
    with (authority.directory / "node0.pem").open("a") as chain:
        chain.write(authority.ca.read_text())
    rate = [TARGET / "debug/rate", cluster.start().connect_flag, "mz_system", "1", "0"]
    for trusted in (root, authority.ca):
        assert json.loads(run(*rate, TIDELINE_TLS_CA=str(trusted)))["calls"] >= 1
