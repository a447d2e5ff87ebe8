"""Tells what a statement may do from its keywords. What is in doubt counts as unrepeatable."""

import re

TOKEN = re.compile(r"""--[^\n\r]*|/\*|'[^']*'?|"[^"]*"?|::|\w+""")
COMMENT_MARK = re.compile(r"/\*|\*/")
REPEATABLE = re.compile(
    r"""(SHOW|EXPLAIN|CLOSE|FINISH|SET|RESET|BEGIN|START|COMMIT|END|ROLLBACK|ABORT)\s
    | CREATE\s(TEMP|TEMPORARY|OR\sADVANCE)\s
    | ADVANCE(?!.*\sFROM\s)\s
    | SELECT((?!.*\sFOR\s)\s|\s.*\sTOKEN\s')
    | ALTER\sTIME\sDOMAIN\s\S+\sRESTART\s.*(?<!::)\sBRANCH\s""",
    re.VERBOSE,
)


def outline(statement: str) -> str:
    """Its words in upper case, each followed by a space. What is quoted is only its first quote."""
    words = []
    at = depth = 0
    while token := (COMMENT_MARK if depth else TOKEN).search(statement, at):
        text, at = token[0], token.end()
        if text in ("/*", "*/"):
            depth += 1 if text == "/*" else -1
        elif not text.startswith("--"):
            words.append(text[0] if text[0] in "'\"" else text.upper())
    return " ".join(words) + " "


def is_repeatable(words: str) -> bool:
    """Whether it only reads or raises, or changes only what a resume puts back."""
    return REPEATABLE.match(words) is not None


def leaves_trace(words: str) -> bool:
    """Of one that is repeatable: whether others can see that it ran."""
    if words.startswith("SELECT "):
        return " FINALIZE " in words or " FOR " in words
    return words.startswith(("ADVANCE ", "CLOSE ", "FINISH ", "CREATE OR ", "ALTER "))


def in_transaction_after(words: str, before: bool) -> bool:
    begins = words.startswith(("BEGIN ", "START "))
    return begins or (before and not words.startswith(("COMMIT ", "END ", "ROLLBACK ", "ABORT ")))


def is_query(words: str) -> bool:
    return words.startswith(("SELECT ", "SHOW ", "EXPLAIN "))
