"""The `inbounds` command."""

from __future__ import annotations

import os
import signal
import sys

from . import _native


def main() -> int:
    # Python's own handler would make Ctrl-C wait until the Rust code returns.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run(["inbounds", *sys.argv[1:]], _launcher())


def _launcher() -> list[str]:
    """Starts this command again, for `rehearse` to enter its fence, untouched by the project's files and variables."""
    code = "import sys; sys.path.append(sys.argv.pop(1)); from inbounds.__main__ import main; sys.exit(main())"
    return [sys.executable, "-I", "-S", "-B", "-c", code, os.path.dirname(os.path.dirname(os.path.abspath(__file__)))]


if __name__ == "__main__":
    sys.exit(main())
