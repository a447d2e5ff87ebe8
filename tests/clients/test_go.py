"""The Go client: its own tests, its README, its types and its benchmark."""

import contextlib
import functools
import http.server
import json
import os
import re
import shutil
import subprocess
import threading

import pytest
from manual import ROOT, example

CLIENT = ROOT / "clients/go"

# One worker, so that Go compiles each package once.
pytestmark = pytest.mark.xdist_group("go")


def run(*command, cwd, check=True, **variables):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("TIDELINE_")}
    done = subprocess.run(
        command,
        cwd=cwd,
        env={**inherited, "CGO_ENABLED": "0", **variables},
        text=True,
        capture_output=True,
    )
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done


def test_its_own_tests_and_examples(binary):
    said = run("go", "test", "-count=1", "-v", ".", cwd=CLIENT, TIDELINE_BINARY=str(binary)).stdout
    assert "--- PASS: ExampleCollections_Acquire" in said


@contextlib.contextmanager
def guarded_proxy():
    """A module proxy that ends any look-up of Tideline, and passes others on to the next."""
    refused = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            is_ours = "tideline" in self.path
            refused.extend([self.path] * is_ours)
            self.send_error(403 if is_ours else 404)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
    assert not refused


def test_the_readme_installs_from_git_and_runs(node, tmp_path):
    origin, app = tmp_path / "origin", tmp_path / "app"
    shutil.copytree(CLIENT, origin / "clients/go")
    git = functools.partial(run, "git", "-c", "user.name=test", "-c", "user.email=", cwd=origin)
    git("init")
    git("add", ".")
    git("commit", "--message", "The client as it is in the working tree")

    app.mkdir()
    run("go", "mod", "init", "app", cwd=app)
    (app / "main.go").write_text(example("clients/go/README.md", "package main"))
    assert run("gofmt", "-l", ".", cwd=app).stdout == ""
    proxies = run("go", "env", "GOPROXY", cwd=app).stdout.strip()
    with guarded_proxy() as guard:
        done = run(
            "bash",
            "-euc",
            example("clients/go/README.md", "git clone"),
            cwd=app,
            REPOSITORY=origin.as_uri(),
            GOPROXY=f"{guard},{proxies}",
            TIDELINE_CONNECT=node.address,
        )
    assert done.stdout == "wrote at 1, read at 1\n"


PROGRAM = """package p

import (
    "context"

    "tideline"
)

type Primary struct{ tideline.LSN }
type Archive struct{ tideline.LSN }

var (
    ctx     context.Context
    pg      *tideline.Domain[Primary]
    lsn     tideline.Timestamp[Primary]
    other   tideline.Timestamp[OTHER]
    others  *tideline.Domain[OTHER]
    orders  = pg.Collections("orders")
    options tideline.ReadOptions[Primary]
)
"""

# Each compiles if `other` is of lsn's domain, and only then.
USES = [
    "lsn.Compare(other)",
    "_ = lsn == other",
    "pg.Compare(ctx, lsn, other)",
    "lsn = tideline.Timestamp[Primary](other)",
    "pg = (*tideline.Domain[Primary])(others)",
    "orders = (*tideline.Collections[Primary])(others.Collections())",
    "_ = (*tideline.Timeline[Primary])(others.Global())",
    "pg.Global().Finalize(ctx, other)",
    "pg.Global().TSAfter(ctx, other)",
    "lsn, _ = others.Global().TS(ctx)",
    "orders.AdvanceThrough(ctx, other)",
    "orders.To(lsn).From(other)",
    "pg.Advance(ctx, tideline.AdvanceOptions{}, others.Collections().Closed())",
    'orders.Hold(ctx, "h", other, tideline.HoldOptions{})',
    "options.AsOf = other",
    "options.Timeline = others.Global()",
    "pg.Finish(ctx, other, 0)",
    "pg.Bind(ctx, lsn.Untyped(), other, 0)",
]


def test_mixing_domains_does_not_compile(tmp_path):
    def program(kind):
        return PROGRAM.replace("OTHER", kind) + "".join(f"func _() {{ {use} }}\n" for use in USES)

    run("go", "mod", "init", "mistakes", cwd=tmp_path)
    run("go", "work", "init", ".", CLIENT, cwd=tmp_path)
    first = len(PROGRAM.splitlines()) + 1

    def refused(kind):
        (tmp_path / "p.go").write_text(program(kind))
        done = run("go", "build", "-gcflags=-e", ".", cwd=tmp_path, check=False)
        lines = {int(line) for line in re.findall(r"^\./p\.go:(\d+):", done.stderr, re.MULTILINE)}
        assert (done.returncode != 0) == bool(lines), done.stderr
        return sorted(line - first for line in lines)

    assert refused("Primary") == []
    for kind in "Archive", "tideline.Millis", "tideline.Any":
        assert refused(kind) == list(range(len(USES))), kind


@pytest.mark.parametrize("callers, depth", [("64", []), ("2", ["32"])])
def test_the_benchmark_runs(node, tmp_path, callers, depth):
    with node.connect() as connection:
        connection.call("sql", "CREATE TIME DOMAIN steps (TYPE COUNTER)")
        run("go", "build", "-o", tmp_path / "rate", ".", cwd=ROOT / "bench/clients/go")
        said = run("./rate", node.address, "steps", callers, "0.5", *depth, cwd=tmp_path).stdout
        _, given = connection.call("ts", "steps")
    result = json.loads(said)
    assert given - 2 * 64 <= result["calls"] <= given
    assert result["seconds"] >= 0.5
