"""Runs the command as a user would, and keeps a transcript that is the same on every machine."""

import json
import shlex
import subprocess

from conftest import BINARY

JSON_WIDTH = 140


class Examples(dict):
    """A decorator that collects builders by name. Each writes a project, and returns the arguments that check it."""

    def __call__(self, build):
        name = build.__name__.replace("_", "-")
        assert name not in self
        self[name] = build
        return build


def folded(value, indent=""):
    """JSON in its own order, with whatever fits on one line kept on one."""
    line = json.dumps(value, ensure_ascii=False)
    if len(line) <= JSON_WIDTH or not isinstance(value, (dict, list)):
        return line

    inner = indent + "  "
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + folded(item, inner) for item in value) + f"\n{indent}]"

    members = [f"{inner}{json.dumps(key)}: {folded(item, inner)}" for key, item in value.items()]
    return "{\n" + ",\n".join(members) + f"\n{indent}}}"


class Terminal:
    def __init__(self, project):
        self.project = project
        self.entries = []

    @property
    def transcript(self):
        return "\n\n".join(self.entries).replace(str(self.project.root), "<project>").replace("\r", "<CR>")

    def execute(self, line, stdin=b"", env=None):
        """Runs without a record. Nothing is inherited, so that no installed framework or terminal is noticed."""
        env = {"HOME": str(self.project.root), "PATH": str(self.project.root / "no-programs"), **(env or {})}
        command = [BINARY, *shlex.split(line)]
        process = subprocess.run(command, cwd=self.project.root, env=env, input=stdin, capture_output=True, timeout=300)

        process.stdout, process.stderr = process.stdout.decode(), process.stderr.decode()
        assert "panicked" not in process.stderr, process.stderr
        return process

    def record(self, line, process, stdout):
        stderr = process.stderr and f"[stderr]\n{process.stderr}"
        self.entries.append(f"$ inbounds {line}\n{stdout}{stderr}[exit {process.returncode}]")

    def run(self, line, **options):
        process = self.execute(line, **options)
        self.record(line, process, process.stdout)
        return process

    def json(self, command, arguments):
        line = f"{command} --format json {arguments}"
        process = self.execute(line)
        document = json.loads(process.stdout)
        self.record(line, process, folded(document) + "\n")
        return document

    def check(self, arguments):
        self.run(f"check {arguments}")
        return self.json("check", arguments)

    def explain(self, arguments):
        self.run(f"explain {arguments}")
        return self.json("explain", arguments)

    def show(self, name):
        """Records a file, as text if it is plain UTF-8 and as escaped bytes otherwise."""
        content = (self.project.root / name).read_bytes()
        text = content.decode(errors="replace")
        is_plain = not set(text) & set("\0\ufeff\ufffd")
        self.entries.append(f"$ cat {name}\n{text if is_plain else content}")
