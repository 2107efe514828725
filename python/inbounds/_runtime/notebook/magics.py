"""The magics that affect what a notebook trains on. The others concern its display, and are passed over."""

from __future__ import annotations

import os
import re
import runpy
import shlex
import subprocess
import sys
from typing import Any

_SHELL_ALIASES = ("ls", "mkdir", "cat", "rm", "cp", "mv")
_INSTALL = re.compile(r"\s*(sudo\s+)?(\S+\s+-m\s+|uv\s+)?(pip3?|conda|mamba|apt|apt-get)\s")
_FAILURE_MATTERS = re.compile(r"\b(python[\d.]*|torchrun|accelerate|deepspeed|yolo|bash|sh)\b")
_VARIABLE = re.compile(r"\{(?P<expression>[^{}]+)\}|\$(?P<name>\w+)")


class Shell:
    """What `get_ipython()` returns."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self.user_ns = namespace

    def system(self, command: str) -> None:
        self._run(self._expanded(command))

    def getoutput(self, command: str) -> list[str]:
        return subprocess.getoutput(self._expanded(command)).splitlines()

    def run_line_magic(self, name: str, line: str) -> Any:
        line = self._expanded(line)

        if name in _SHELL_ALIASES:
            self._run(f"{name} {line}")
        elif name == "pwd":
            return os.getcwd()
        elif name == "cd":
            os.chdir(os.path.expanduser(re.sub(r"^-q\s+", "", line).strip("\"'") or "~"))
        elif name in ("env", "set_env"):
            return _environment(line)
        elif name == "run":
            self._run_script([word for word in shlex.split(line) if word != "-i"])
        return None

    def run_cell_magic(self, name: str, line: str, body: str) -> None:
        if name in ("bash", "sh"):
            self._run(body)
        elif name in ("writefile", "file"):
            *options, path = shlex.split(self._expanded(line))
            with open(path, "a" if options else "w", encoding="utf-8") as file:
                file.write(body)
        elif name not in ("html", "javascript", "js", "latex", "markdown", "svg"):
            sys.exit(f"a rehearsal cannot run a %%{name} cell")

    def _run(self, command: str) -> None:
        if _INSTALL.match(command) and "\n" not in command.strip():
            print(f"inbounds: a rehearsal installs nothing: {command}")
            return

        # The notebook's `python` is the one that runs it.
        search_path = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", "")])
        shell = "/bin/bash" if os.path.exists("/bin/bash") else None
        status = subprocess.call(command, shell=True, executable=shell, env={**os.environ, "PATH": search_path})

        # Jupyter goes on after any failure. That suits `nvidia-smi`, but a failed script must not pass for a clean one.
        if status != 0 and _FAILURE_MATTERS.search(command):
            sys.exit(status)

    def _run_script(self, words: list[str]) -> None:
        notebooks_words, sys.argv = sys.argv, words
        try:
            self.user_ns.update(runpy.run_path(words[0], self.user_ns, "__main__"))
        finally:
            sys.argv = notebooks_words

    def _expanded(self, text: str) -> str:
        """With `{expression}` and `$name` filled in, where Python knows them."""

        def value(match: re.Match[str]) -> str:
            try:
                return str(self.user_ns[match["name"]] if match["name"] else eval(match["expression"], self.user_ns))
            except (AttributeError, LookupError, NameError, SyntaxError, TypeError, ValueError):
                return match[0]

        return _VARIABLE.sub(value, text)


def _environment(line: str) -> str | None:
    name, *value = re.split(r"\s*=\s*|\s+", line, maxsplit=1)
    if value:
        os.environ[name] = value[0]
    return os.environ.get(name)
