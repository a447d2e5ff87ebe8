"""Where `serve` takes its settings from, its log, and keeping passwords out of sight."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from certificates import Authority
from cluster import eventually
from rpc import PATIENCE_S

ROOT = Path(__file__).resolve().parents[2]
SECRET = "hunter2"
FILE = "# A node.\ndata = /srv/größe\nlisten = 127.0.0.1:7001\nsnapshot-entries = 77\n"


@pytest.fixture
def run(binary, tmp_path):
    """Runs the program with no TIDELINE_* variable but those given."""

    def run_program(*arguments, **variables):
        clean = {name: value for name, value in os.environ.items() if "TIDELINE_" not in name}
        done = subprocess.run(
            [binary, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            cwd=tmp_path,
            env=clean | variables,
            timeout=PATIENCE_S,
        )
        return done.returncode, done.stdout, done.stderr

    return run_program


@pytest.fixture
def check(run, tmp_path):
    def check_file(text, *flags, **variables):
        (tmp_path / "etc").mkdir(exist_ok=True)
        (tmp_path / "etc/t.conf").write_bytes(text if isinstance(text, bytes) else text.encode())
        return run("serve", "--check", "--config", "etc/t.conf", *flags, **variables)

    return check_file


def settings(outcome):
    status, output, errors = outcome
    assert status == 0, errors
    return {key: rest for key, *rest in re.findall(r"^(\S+) = (.*)  # (.*)$", output, re.M)}


def test_a_flag_overrides_a_variable_which_overrides_the_file(check):
    found = settings(
        check(
            FILE + "insecure = yes\n",
            "--snapshot-entries",
            "99",
            TIDELINE_SNAPSHOT_ENTRIES="88",
            TIDELINE_LISTEN="127.0.0.1:7002",
            TIDELINE_DATA="",
            TIDELINE_INSECURE="0",
        )
    )
    assert found["snapshot-entries"] == ["99", "command line"]
    assert found["listen"] == ["127.0.0.1:7002", "variable"]
    assert found["data"] == ["/srv/größe", "file"]
    assert found["max-connections"] == ["20000", "default"]
    assert "insecure" not in found


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + FILE.replace("\n", "\r\n"),
        FILE.replace("\n", "\r"),
        FILE.replace("\n", "\n\n\t  ").replace(" = ", "\u00a0=\u00a0"),
        FILE.replace("\n", "  # why\n"),
        FILE.replace(" = ", ": ").strip() + " ; why",
        "[Serve]\n" + FILE.replace("snapshot-entries", "SNAPSHOT_ENTRIES"),
        re.sub(" = (.*)", r'="\1" # why', FILE),
        b"; gr\xf6\xdfe\n" + FILE.encode(),
    ],
)
def test_a_file_as_people_save_it(check, text):
    assert settings(check(text)) == settings(check(FILE))


def test_paths_start_at_the_file_and_values_may_be_long(check, tmp_path):
    name = "#" + "d" * 240
    assert settings(check(f"data = '{name}'"))["data"][0] == f"etc/{name}"
    assert os.listdir(tmp_path / "etc") == ["t.conf"]


@pytest.mark.parametrize(
    "line, message",
    [
        ("lisen = x", 't.conf:5: unknown key "lisen"; did you mean "listen"?'),
        ("election_timeout = 50", 'did you mean "election-timeout-ms"?'),
        ("config = other.conf", 't.conf:5: unknown key "config"'),
        ("data = /srv", "t.conf:5: data is already set, in line 2"),
        ("max-connections = 1,000", "t.conf:5: max-connections takes a whole number from 1 to"),
        ("insecure = maybe", "t.conf:5: insecure takes true or false"),
        ("insecure", "t.conf:5: expected KEY = VALUE"),
        ("peers =", "t.conf:5: peers's value is empty"),
        ("pg = “127.0.0.1:1”", "curly quote"),
        ("tls-ca = ~/ca.pem", "only a shell expands"),
        ("http = nowhere", "HOST:PORT"),
        ("peers = 127.0.0.1:7001, nowhere", "HOST:PORT"),
        ("pg = 0.0.0.0:7002", "is beyond loopback"),
        ("tls-ca = ca.pem", "--tls-cert is missing"),
        ("tls-ca = a.pem\ntls-cert = a.pem\ntls-key = a.pem", "etc/a.pem"),
        ("[client]\npg = 127.0.0.1:1", "t.conf:6: a key stands in [serve]"),
        ("peers = " + "a" * 9000, "t.conf:5: the line is too long"),
        ("\0", "save it as UTF-8"),
        ("admin-password-file = none", "cannot read the password file etc/none"),
        (f"admin-password {SECRET}", "t.conf:5: expected KEY = VALUE"),
        (f"admin-password {SECRET}=x", "t.conf:5: expected KEY = VALUE"),
        (f"admin-pasword = {SECRET}", 'did you mean "admin-password"?'),
        (f"admin-password = {SECRET} #1", "put the value in quotes"),
        (f'admin-password = "{SECRET}"x', "must end at its closing quote"),
        (f"admin-password = {SECRET}\nadmin-password-file = x", "not both"),
    ],
    ids=lambda value: value[:24].replace("\0", "NUL"),
)
def test_a_mistake_in_the_file(check, line, message):
    status, output, errors = check(FILE + line)
    assert (status, output) == (2, "")
    assert message in errors and SECRET not in errors


def test_a_switch_that_is_given_a_value_says_so(check):
    status, _, errors = check(FILE, "--leader-lease=false")
    assert status == 2 and "--leader-lease takes no value" in errors


def test_only_a_mistyped_variable_is_refused(check):
    status, _, errors = check(FILE, TIDELINE_ADMIN_PASWORD=SECRET)
    assert status == 2 and "did you mean TIDELINE_ADMIN_PASSWORD?" in errors
    assert SECRET not in errors
    status, _, errors = check(FILE, TIDELINE_DATA_DIR="/srv")
    assert status == 0 and "warning: ignoring TIDELINE_DATA_DIR; did you mean" in errors
    others = "CONNECT", "USER", "PASSWORD", "TLS_CA", "BUILD", "PORT", "SERVICE_HOST"
    outcome = check(FILE, "--log-level", "warning", **{f"TIDELINE_{x}": "x" for x in others})
    assert outcome[2] == "" and "tls-ca" not in settings(outcome)


def test_the_password_file_overrides_a_weaker_password(check, tmp_path):
    (tmp_path / "password").write_text(SECRET + "\r\n")
    outcome = check(FILE + "admin-password = old", "--admin-password-file", "password")
    assert settings(outcome)["admin-password-file"] == ["password", "command line"]
    assert "admin-password" not in settings(outcome)
    assert SECRET not in str(outcome)
    (tmp_path / "password").write_text(f"admin\n{SECRET}\n")
    status, _, errors = check(FILE, TIDELINE_ADMIN_PASSWORD_FILE="password")
    assert status == 2 and "must have one line" in errors and SECRET not in errors


@pytest.mark.parametrize(
    "line, shown",
    [
        (f"serve --data d --check --admin-password {SECRET}", "use --admin-password-file"),
        (f"serve --admin-password {SECRET} --help", "Usage"),
        (f"serve --admin-pasword={SECRET}", "did you mean --admin-password?"),
        (f"serve --admin-password my {SECRET}", "quote one that has spaces"),
        (f"--admin-password={SECRET} serve", "name a command"),
        (f"sql --password {SECRET}", "did you mean --password-file?"),
    ],
)
def test_a_password_on_the_command_line_is_not_repeated(run, line, shown):
    said = str(run(*line.split(), TIDELINE_PASSWORD=SECRET, TIDELINE_ADMIN_PASSWORD=SECRET))
    assert shown in said and SECRET not in said


def test_a_password_in_a_statement_is_not_echoed(run):
    script = f"CREATE ROLL a PASSWORD '{SECRET}'; CREATE ROLE 1 PASWORD '{SECRET}'; SELECT 'x'"
    _, output, errors = run("dev", "--echo", "--continue-on-error", "-c", script)
    assert "PASWORD '*******'" in output and "SELECT 'x'" in output
    assert "PASSWORD '*******'" in errors and SECRET not in output + errors


def test_dev_ignores_the_login_of_a_real_cluster(run):
    login = {"TIDELINE_USER": "a", "TIDELINE_PASSWORD": "b", "TIDELINE_TLS_CA": "missing.pem"}
    assert run("dev", "-c", "SELECT 1", **login)[0] == 0


def test_every_flag_is_in_the_docs(run):
    def flags(command):
        return set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", run(command, "--help")[1], re.M))

    page = (ROOT / "docs/configuration.md").read_text()
    of_nodes, of_clients = page.split("## Flags of clients")
    of_nodes, of_proxies = of_nodes.split("## Flags of a proxy")
    assert set(re.findall(r"`(--[\w-]+)", of_proxies)) == flags("proxy") - {"--help"}
    rows = dict(re.findall(r"^\| `(--[\w-]+)[^`]*` \|(.*?)\|", of_nodes, re.M))
    assert set(rows) == flags("serve") - {"--help"}
    for key, (value, _) in settings(run("serve", "--check", "--data", "d")).items():
        assert key == "data" or rows[f"--{key}"].strip(" `") == value
    login = set(re.findall(r"^\| `(--[\w-]+)", of_clients, re.M))
    assert login == {"--connect", "--cluster", "--user", "--password-file", "--tls-ca"}
    for command in "sql", "status", "member", "transfer-leader", "backup", "bench":
        assert login <= flags(command)


@pytest.mark.parametrize(
    "flags, status, message",
    [
        (["--lisen", "x"], 2, "unknown flag --lisen"),
        (["--config", 'a"\\\n\x1b\u2028ö'], 2, 'file a"\\\n\x1b\u2028ö: No such file'),
        (["--config", b"\xff"], 2, "file "),
        (["--data", "/dev/null/d", "--listen", "127.0.0.1:0"], 1, "/dev/null"),
    ],
)
def test_a_failure_to_start_is_json_too(run, flags, status, message):
    outcome = run("serve", *flags, "--log-format", "json", "--log-level", "error")
    (line,) = outcome[2].splitlines()
    entry = json.loads(line)
    assert (outcome[0], list(entry), entry["level"]) == (
        status,
        ["time", "level", "message"],
        "error",
    )
    assert message in entry["message"]


def test_text_cannot_forge_a_line_of_the_log(run):
    _, _, errors = run("serve", "--data", "/dev/null/a\nb\x9b\u202e", "--listen", "127.0.0.1:0")
    assert re.search(r"^\S+Z error: .*a\\x0ab\\u009b\\u202e", errors, re.M)


def test_a_node_runs_from_a_file_and_outlives_sighup(make_cluster, tmp_path):
    cluster = make_cluster(1)
    (node,) = cluster.nodes
    path = tmp_path / "t.conf"
    path.write_text(f"data = {node.data}\nlisten = {node.address}\nlog-format = json\n")
    node.command[2:] = []
    node.environment = {"TIDELINE_CONFIG": str(path)}
    cluster.start()
    node.process.send_signal(signal.SIGHUP)
    assert node.serves()
    node.stop()
    assert "info" in {json.loads(line)["level"] for line in node.log().splitlines()}


def test_a_command_logs_in_by_flags_which_override_variables(make_cluster, run, tmp_path):
    (tmp_path / "password").write_text(SECRET + "\n")
    authority = Authority(tmp_path / "authority")
    flags = "--admin-password-file", str(tmp_path / "password"), "--log-level", "debug"
    (node,) = authority.secure(make_cluster(1, flags)).nodes
    assert run(*node.command[1:], "--check")[0] == 0 and not node.data.exists()
    node.start()
    eventually(node.status)
    sql = "sql", "--connect", node.address, "--tls-ca", authority.ca, "-c", "SELECT ts()"
    wrong = {"TIDELINE_USER": "nobody", "TIDELINE_PASSWORD": "wrong", "TIDELINE_TLS_CA": "none"}
    assert run(*sql, "--user", "admin", "--password-file", "password", **wrong)[0] == 0
    status, _, errors = run(*sql, "--user", "admin", **wrong)
    assert status == 1 and "permission_denied" in errors
    assert SECRET not in node.log()
