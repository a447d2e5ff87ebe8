"""The shell on a real terminal."""

import os
import re
import signal
import subprocess

import pexpect
import pytest

PROMPT = "tideline=> "
UP, LEFT, DELETE = "\x1b[A", "\x1b[D", "\x1b[3~"
CTRL_A, CTRL_C, CTRL_D, CTRL_R, CTRL_U = "\x01", "\x03", "\x04", "\x12", "\x15"


class Shell:
    def __init__(self, binary, home):
        environment = dict(os.environ, HOME=str(home), TMPDIR=str(home), TERM="xterm", LANG="C")
        environment.pop("TIDELINE_HISTORY", None)
        self.terminal = pexpect.spawn(
            str(binary),
            ["dev"],
            env=environment,
            encoding="utf-8",
            timeout=60,
            dimensions=(50, 200),
        )
        self.banner = self.until(PROMPT)

    def until(self, text):
        """Returns what was shown before `text`."""
        self.terminal.expect_exact(text)
        return self.terminal.before

    def type(self, keys, shown):
        self.terminal.send(keys)
        return self.until(shown)

    def enter(self, keys, prompt=PROMPT):
        """Types a line, and returns the output up to the next prompt."""
        self.type(keys + "\n", "\r\n")
        return self.until(prompt)

    def exit_status(self):
        self.terminal.expect(pexpect.EOF)
        return self.terminal.wait()

    def quit(self):
        self.terminal.send(CTRL_U + "\\q\n")
        assert self.exit_status() == 0


@pytest.fixture
def open_shell(binary, tmp_path):
    shells = []

    def opened():
        shells.append(Shell(binary, tmp_path))
        return shells[-1]

    yield opened
    for shell in shells:
        shell.terminal.close(force=True)


@pytest.fixture
def shell(open_shell):
    opened = open_shell()
    yield opened
    opened.quit()


def shows_value(output, value):
    return re.search(rf"^ +{value}\r$", output, re.MULTILINE) is not None


def test_a_line_can_be_edited(shell):
    assert shows_value(shell.enter(f"ELECT 1é93;{LEFT * 4}{DELETE * 2}2{CTRL_A}S"), 123)


def test_a_statement_spans_lines_and_is_recalled_whole(shell):
    shell.enter("SELECT /* a", "tideline*> ")
    shell.enter("comment; */", "tideline-> ")
    assert shows_value(shell.enter("42;"), 42)
    assert shows_value(shell.enter(UP), 42)


def test_pasted_tabs_are_white_space(shell):
    assert shows_value(shell.enter("SELECT\t\t7;"), 7)


def test_history_outlives_the_shell_and_is_private(open_shell, tmp_path):
    first = open_shell()
    first.enter("SELECT 314;")
    first.enter("SELECT 271;")
    first.quit()
    assert (tmp_path / ".tideline_history").stat().st_mode & 0o777 == 0o600
    second = open_shell()
    second.type(CTRL_R + "31", "SELECT 314;")
    second.type("\n", "(1 row)")
    assert shows_value(second.terminal.before, 314)


def test_history_keeps_no_password(shell, tmp_path):
    shell.enter("CREATE ROLE a", "tideline-> ")
    shell.enter("PASSWORD 'hunter2';")
    shell.enter("ALTER ROLE a PASWORD 'hunter2';")
    shell.enter("SELECT 314;")
    kept = (tmp_path / ".tideline_history").read_text()
    assert "314" in kept and "hunter2" not in kept


def test_tab_completes_keywords_and_names(shell):
    shell.enter('CREATE TIMELINE reporting; CREATE TIMELINE "Night Shift";')
    shell.type("sel\t", "ect")
    shell.type(" ts('repo\t", "rting")
    assert "(1 row)" in shell.enter("');")
    shell.type('DROP TIMELINE "Ni\t', 'ght Shift"')
    assert "DROP TIMELINE" in shell.enter(";")
    shell.type("SHOW TIMELINE\t", "TIMELINE  TIMELINES")


def test_backslash_commands(shell):
    assert "CREATE TIME DOMAIN" in shell.enter("\\?")
    assert "CREATE TIME DOMAIN" in shell.enter("help")
    assert "table, csv or json" in shell.enter("\\format yaml")
    shell.enter("\\format JSON;")
    shell.enter("\\timing")
    assert re.search(r":5}\r\nTime: [\d.]+ ms", shell.enter("SELECT 5;"))


def test_an_error_points_at_its_place_and_the_shell_goes_on(shell):
    assert "LINE 1: SHOW nothing;\r\n             ^\r\n" in shell.enter("SHOW nothing;")
    assert shows_value(shell.enter("SELECT 1;"), 1)


def test_ctrl_c_discards_what_is_typed(shell):
    shell.enter("SELECT 'open", "tideline'> ")
    shell.type("more", "more")
    shell.type(CTRL_C, PROMPT)
    assert shows_value(shell.enter("SELECT 2;"), 2)


def test_ctrl_c_cancels_a_waiting_read_and_keeps_the_session(shell):
    shell.enter("CREATE COLLECTION stalled; CREATE TEMPORARY TIMELINE mine;")
    shell.type("SELECT ts() FROM stalled;\n", "WAITING: ")
    assert "stalled" in shell.until("Ctrl-C cancels")
    assert "ERROR: cancelled" in shell.type(CTRL_C, PROMPT)
    assert "(1 row)" in shell.enter("SELECT ts('mine');")


def test_subscribe_streams_until_ctrl_c(shell, binary):
    shell.enter("CREATE TIME DOMAIN n (TYPE COUNTER); CREATE COLLECTION feed (TIME DOMAIN n);")
    shell.type("SUBSCRIBE TO feed;\n", "upper")
    address = re.search(r"127\.0\.0\.1:\d+", shell.banner)[0]
    statement = "ADVANCE COLLECTION feed TO 777"
    subprocess.run([binary, "sql", "--connect", address, "-c", statement], check=True)
    shell.until("777")
    assert "ERROR" not in shell.type(CTRL_C, PROMPT)


def test_a_resize_keeps_the_line(shell):
    shell.type("SELECT 6", "SELECT 6")
    shell.terminal.setwinsize(40, 100)
    shell.until("SELECT 6")
    assert shows_value(shell.enter("6;"), 66)


def test_ctrl_d_quits(open_shell):
    shell = open_shell()
    shell.terminal.send(CTRL_D)
    assert shell.exit_status() == 0


def test_sigterm_restores_the_terminal(open_shell):
    terminal = open_shell().terminal
    assert terminal.waitnoecho()
    terminal.kill(signal.SIGTERM)
    terminal.expect(pexpect.EOF)
    assert terminal.getecho()
    terminal.wait()
    assert terminal.signalstatus == signal.SIGTERM
