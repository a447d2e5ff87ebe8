"""The Python client's README, in a new virtual environment outside the checkout."""

import os
import pathlib
import re
import shutil
import subprocess

PACKAGE = pathlib.Path(__file__).resolve().parents[2] / "clients/python"


def test_the_readme(node, tmp_path):
    readme = (PACKAGE / "README.md").read_text()
    install, first, job = re.findall(r"^```\w+\n(.*?)^```", readme, re.M | re.S)
    assert install + "```\n```python\n" + first in "".join(readme.splitlines(True)[:10])

    clone, venv = tmp_path / "clone", tmp_path / "venv"
    shutil.copytree(PACKAGE, clone / "clients/python", ignore=shutil.ignore_patterns("__pycache__"))
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "TIDELINE_"))}
    variables.update(PATH=f"{venv}/bin:{os.environ['PATH']}", TIDELINE_CONNECT=node.address)

    def run(*command, cwd=tmp_path, **more):
        return subprocess.check_output(command, cwd=cwd, env={**variables, **more}, text=True)

    commit = "git -c user.name=test -c user.email= commit -qm test"
    run("sh", "-ec", f"git init -q; git add .; {commit}", cwd=clone)
    run("/usr/bin/python3", "-m", "venv", venv)
    run("sh", "-ec", install, cwd=clone)
    shutil.rmtree(clone)

    python = "python", "-X", "dev", "-W", "error"
    assert int(run(*python, "-c", first)) > 1_700_000_000_000
    assert f"it prints `{run(*python, '-c', job).strip()}`" in readme
    assert run(*python, "-c", job, MSGPACK_PUREPYTHON="1") == "wrote at 2, read at 2\n"
    assert list(venv.glob("lib/*/site-packages/tideline/py.typed"))
    reference = run("python", "-m", "pydoc", "tideline")
    assert reference.count("Leaving the block raises unless the hold stood throughout") == 2
