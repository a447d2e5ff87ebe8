import os
import subprocess


def output_of(*command, **variables):
    """Runs a command that must succeed, with these added to its environment."""
    done = subprocess.run(
        command, capture_output=True, text=True, env={**os.environ, **variables}, timeout=120
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
