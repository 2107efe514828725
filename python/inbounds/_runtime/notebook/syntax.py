"""Turns IPython's magics and shell lines into Python. Every line keeps its number."""

from __future__ import annotations

import re
import tokenize

SHELL = "_inbounds_shell"
"""The built-in name under which the rewritten lines find `magics.Shell`."""

# These only measure or hide what their code does.
_WRAPPERS = ("time", "timeit", "capture", "prun")
_OPTIONS = re.compile(r"^(-[nrp] ?\d+\s+|-[a-z]\s+)*")
_SPECIAL = re.compile(r"(?P<indent>\s*)(?P<target>[\w.]+(\s*,\s*[\w.]+)*\s*=\s*)?(?P<sign>[!%])(?P<rest>.*)", re.DOTALL)
_HELP = re.compile(r"(?P<indent>\s*)(\?+[\w.*]+|[\w.*]+\?+)\s*$")
# Jupyter takes these without their percent sign too.
_BARE = re.compile(r"(cd|ls|pwd|pip|conda|mkdir|cat|rm|cp|mv)\s+[\w./~\"'$-]\S*[^=]*$")


def as_python(cell: str) -> str:
    first, _, body = cell.lstrip().partition("\n")
    if not first.startswith("%%"):
        return "\n".join(_rewritten(cell.split("\n")))

    name, _, line = first[2:].strip().partition(" ")
    blank_lines = "\n" * cell[: cell.index("%%")].count("\n")
    if name in _WRAPPERS:
        return blank_lines + "\n" + as_python(body)
    return blank_lines + f"{SHELL}.run_cell_magic({name!r}, {line!r}, {body!r})"


def _rewritten(lines: list[str]) -> list[str]:
    """Only the first line of a statement can be special: within one, `%` and `!=` are Python's."""
    start = 0
    while start < len(lines):
        if _BARE.match(lines[start]) and not _is_python(lines[start]):
            lines[start] = "%" + lines[start]

        asks_for_help = _HELP.match(lines[start])
        if asks_for_help:
            lines[start] = asks_for_help["indent"] + "pass"
        elif _SPECIAL.match(lines[start]):
            _join_continued(lines, start)
            lines[start] = _call(lines[start])

        start += _statement_length(lines[start:])
    return lines


def _join_continued(lines: list[str], start: int) -> None:
    for following in range(start + 1, len(lines)):
        if not lines[start].endswith("\\"):
            return
        lines[start], lines[following] = lines[start][:-1] + " " + lines[following], ""


def _call(line: str) -> str:
    special = _SPECIAL.match(line)
    assert special is not None
    before, rest = special["indent"] + (special["target"] or ""), special["rest"].strip()

    if special["sign"] == "!":
        return f"{before}{SHELL}.{'getoutput' if special['target'] else 'system'}({rest.lstrip('!')!r})"

    name, _, arguments = rest.partition(" ")
    if name in _WRAPPERS:
        return before + (_OPTIONS.sub("", arguments.strip()) or "pass")
    return f"{before}{SHELL}.run_line_magic({name!r}, {arguments.strip()!r})"


def _statement_length(lines: list[str]) -> int:
    """How many lines the first statement takes."""
    feed = (line + "\n" for line in [lines[0].lstrip(), *lines[1:]])
    if not lines[0].strip() or lines[0].lstrip().startswith("#"):
        return 1

    try:
        tokens = tokenize.generate_tokens(lambda: next(feed, ""))
        return next((token.end[0] for token in tokens if token.type == tokenize.NEWLINE), 1)
    except (tokenize.TokenError, SyntaxError):
        # Compiling the cell will say what is wrong.
        return len(lines)


def _is_python(line: str) -> bool:
    try:
        compile(line, "", "exec")
    except SyntaxError:
        return False
    return True
