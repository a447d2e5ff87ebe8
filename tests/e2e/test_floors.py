"""A file of floors reads the same however it was saved, and a mistake in it names its line."""

import subprocess

import pytest
from keeping import DATES, KEPT, Site

CLEAN = "bank=90000\nsteps=6000\npg=16/B374D848\nreplica=2/0\ntokyo=2030-01-03 09:00:00\n"
RESUMES = [
    "bank resumes at 90000",
    "steps resumes at 6000",
    "pg resumes at 16/B374D848",
    "replica resumes at 2/0",
    "tokyo resumes at 2030-01-03 09:00:00.000",
]


def each_line(form):
    return "".join(form.format(*line.split("=")) + "\n" for line in CLEAN.splitlines())


@pytest.fixture
def restore(binary, build, tmp_path):
    """Tries the floors on the kept backup, and gives the exit status and what was said."""
    with Site(binary, build, tmp_path / "site", 1) as site:
        site.set_date(DATES["soon"])

        def dry_run(text, *flags, backup=KEPT / "a3bdbea" / "one.backup"):
            (tmp_path / "floors").write_bytes(text if isinstance(text, bytes) else text.encode())
            done = subprocess.run(
                [binary, "restore", backup, "--data=data", "--dry-run", "--floors-from=floors"]
                + list(flags),
                cwd=tmp_path,
                env=site.environment,
                capture_output=True,
                text=True,
                timeout=60,
            )
            return done.returncode, done.stdout + done.stderr

        yield dry_run


SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "files joined": each_line("\ufeff{}={}"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "blank lines": "\n" + CLEAN.replace("\n", "\n \t\n\n"),
    "spaces": each_line("  {} = {}  "),
    "tabs": each_line("\t{}\t=\t{}\t"),
    "no-break spaces": each_line("{}\u00a0=\u00a0{}\u00a0"),
    "comments": "# bank=1\n  ; it's " + "long " * 999 + "\n" + each_line("{}={} # or 'x'=7"),
    "double quotes": each_line('"{}" = "{}" ; quoted'),
    "single quotes": each_line("'{}'='{}'"),
    "capitals": CLEAN.upper(),
    "ticks": CLEAN.replace("2030-01-03 09:00:00", "1893628800000"),
}


@pytest.mark.parametrize("saved", SAVED)
def test_it_reads_like_the_clean_one(restore, saved):
    status, said = restore(SAVED[saved])
    assert status == 0 and all(f"  {line}\n" in said for line in RESUMES), said


def test_a_flag_is_read_like_a_line(restore):
    flags = [f"--floor={line}" for line in SAVED["ticks"].replace("=", " = ").splitlines()]
    status, said = restore("", *flags)
    assert status == 0 and all(f"  {line}\n" in said for line in RESUMES), said


def test_any_name_can_be_given(restore, node, binary, tmp_path):
    floors = {"a=b": "a=b = 1", "#c": "'#c'=2", " d ;": '" d ;" = 3 # e', "E": "E=4", "e": "e=5"}
    with node.connect() as client:
        client.sql(*[f'CREATE TIME DOMAIN "{name}" (TYPE COUNTER)' for name in floors])
    backup = tmp_path / "backup"
    subprocess.run([binary, "backup", backup, "--connect", node.address], check=True, timeout=60)
    (tmp_path / "site" / "clock").write_text("0")
    status, said = restore("\n".join(floors.values()), backup=backup)
    assert status == 0, said
    assert all(f"  {name} resumes at {at}\n" in said for at, name in enumerate(floors, 1)), said


@pytest.mark.parametrize(
    "line, cause",
    [
        ("bank 90000", "write DOMAIN=TIMESTAMP"),
        ("bnak=90000", "Correct the name"),
        ("bank=", "not an integer"),
        ("bank=90,000", "not an integer"),
        ("bank=9e4", "not an integer"),
        ("bank=90 000", "not an integer"),
        ("bank=90000#0", "not an integer"),
        ("bank='90000", "not an integer"),
        ("bank=3", "already reached 47"),
        ("pg=97500059720", "PG_LSN"),
        ("steps=7000", "two floors"),
        ("tokyo=1893628800", "already reached"),
        ("tokyo=1893628800000000", "more than a year ahead"),
        ("tokyo=20300103", "already reached"),
        ("tokyo=01/02/2030", "tokyo"),
    ],
)
def test_a_mistake_names_its_line(restore, line, cause):
    status, said = restore(f"# floors\r\n\r\nsteps=6000\r\n{line}\r\n", "--floor=replica=2/0")
    assert status == 1 and "floors:4: " in said and cause in said, said


def test_a_mistake_in_a_flag_names_no_line(restore):
    status, said = restore(CLEAN, "--floor=nobody=1")
    assert status == 1 and "floors:" not in said and "\n  with_zone\n" in said, said


def test_utf16_is_refused_as_such(restore):
    status, said = restore(CLEAN.encode("utf-16"))
    assert status == 1 and "save it as UTF-8" in said, said
