"""How to start each client."""

import os
import pathlib
import subprocess

HERE = pathlib.Path(__file__).resolve().parent
NODE_MODULES = HERE.parents[1] / "build/npm/node_modules"
PYTHON_MODULES = HERE.parents[1] / "build/sqlalchemy"
JARS = ("postgresql", "HikariCP", "slf4j-api", "slf4j-nop")
DEADLINE_S = 120

# The user's own settings for libpq must not reach the clients.
ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if not name.startswith("PG")},
    "NODE_PATH": str(NODE_MODULES),
    "PSQLRC": os.devnull,
    "PSQL_HISTORY": os.devnull,
    "PSQL_PAGER": "",
}


def followers_first(cluster):
    return [node.pg_address for node in (*cluster.followers(), cluster.leader())]


def url_of(cluster):
    """As a program for the last release has it."""
    return f"postgresql://app@{','.join(followers_first(cluster))}/x?target_session_attrs=primary"


def run(*command, status=0, **options):
    allowed = status if isinstance(status, tuple) else (status,)
    done = subprocess.run(
        command, capture_output=True, text=True, env=ENVIRONMENT, timeout=DEADLINE_S, **options
    )
    assert done.returncode in allowed, done.stdout + done.stderr
    return done


def start(*command, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    # The client ends by itself, so that no read of its output waits for ever.
    limited = ["timeout", "--foreground", str(DEADLINE_S), *command]
    return subprocess.Popen(limited, text=True, bufsize=1, env=ENVIRONMENT, **pipes, **options)


def go(source, directory):
    program = directory / "program"
    run("go", "build", "-o", program, source, cwd=HERE / "pgx")
    return [program]


def java(source, _directory):
    path = ":".join(f"/usr/share/java/{name}.jar" for name in JARS)
    return ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", path, source]


def node(source, _directory):
    assert NODE_MODULES.exists(), f"{NODE_MODULES} is missing: run scripts/test"
    return ["node", source]


PROGRAMS = {
    "pgx": (go, "pgx/main.go"),
    "pgjdbc": (java, "jdbc/Checks.java"),
    "node-postgres": (node, "node/checks.js"),
}
