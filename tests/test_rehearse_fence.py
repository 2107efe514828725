"""Each tier of the fence, for this user and for one who is not root."""

import http.server
import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
from pathlib import Path

import pytest
from conftest import BINARY, Project

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the fences are Linux's")

NOBODY = 65534
KERNEL_TIERS = ["namespaces", "landlock"]
# Too large to be copied ahead of time.
LARGE = b"weights" * 300_000


class Machine(Project):
    """A project, a home and another folder, all in a scratch folder that belongs to `user`."""

    def __init__(self, root, tier, user):
        super().__init__(root / "files")
        self.tier, self.user = tier, user
        self.temporary = root / "tmp"
        self.temporary.mkdir()
        self.python, self.program = sys.executable, [BINARY]

        for folder in ["project", "home/.cache", "elsewhere"]:
            self.write(f"{folder}/log.txt", "old\n")
            self.write(f"{folder}/gone.txt", "old\n")
            self.write(f"{folder}/best.pt", LARGE)
            self.write(f"{folder}/runs/1/last.pt", LARGE)
            self.write(f"{folder}/logs/1.txt", "old\n")

        if user is not None:
            root.chmod(0o755)
            self.python = shutil.which("python3", path=os.defpath) or pytest.skip("no Python that any user may run")
            if not all(folder.stat().st_mode & 0o001 for folder in Path(BINARY).parents):
                self.program = [shutil.copy(BINARY, root)]
            self.hand_over()

    def hand_over(self):
        for path in [self.temporary, self.root, *self.root.rglob("*")]:
            os.lchown(path, self.user, self.user)

    def snapshot(self):
        def state(path):
            about = path.lstat()
            return about.st_mode, about.st_mtime_ns, path.read_bytes() if path.is_file() else None

        return {path: state(path) for path in self.root.rglob("*")}

    def start(self, *command, flags=(), before=()):
        env = {"PATH": os.environ["PATH"], "HOME": self.root / "home", "TMPDIR": self.temporary}
        env.update(INBOUNDS_TEST_FENCES=self.tier, INBOUNDS_TEST_STRICT="1")
        user = {} if self.user is None else {"user": self.user, "group": self.user, "extra_groups": []}
        flags = [*flags, "--no-fence"] if self.tier == "none" else flags

        words = [*before, *self.program, "rehearse", "-v", "--format", "json", *flags, "--", *map(str, command)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(words, cwd=self.root / "project", env=env, start_new_session=True, **pipes, **user)

    def rehearse(self, *command, **options):
        """Runs the command, and sees that nothing changed and nothing is left."""
        before = self.snapshot()
        output, self.log = self.start(*command, **options).communicate(timeout=120)
        self.skip_if_lacking(self.log)

        assert self.snapshot() == before
        assert list(self.temporary.iterdir()) == []
        report = json.loads(output)
        assert report["fence"] == self.tier
        return report

    def succeeds(self, script, *arguments, **options):
        self.write("project/train.py", textwrap.dedent(script) + "\nprint('reached the end')\n")
        self.rehearse(self.python, "train.py", *arguments, **options)
        assert "reached the end" in self.log, self.log

    def skip_if_lacking(self, log):
        """Only the kernel's own refusals excuse a tier. One that fails its trial is a fault."""
        refusals = ["create a user namespace", "id in a namespace", "mounts private", "mount an overlay", "this kernel"]
        if "offers no fence" in log and any(refusal in log for refusal in refusals):
            pytest.skip(log.strip())


@pytest.fixture(params=["this user", "not root"])
def user(request):
    if request.param == "this user":
        return None
    return NOBODY if os.geteuid() == 0 else pytest.skip("this user is not root")


@pytest.fixture(params=[*KERNEL_TIERS, "none"])
def tier(request):
    return request.param


@pytest.fixture
def machine(tier, user):
    # Not `tmp_path`, which only its owner may enter.
    with tempfile.TemporaryDirectory() as root:
        yield Machine(Path(root).resolve(), tier, user)


@pytest.fixture
def server():
    """A tracker on the loopback interface, which counts its visitors."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.visits += 1
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.visits = 0
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_python_deletes_renames_and_overwrites_and_reads_it_all_back(machine):
    machine.path("project/outputs").symlink_to(machine.path("elsewhere"))
    machine.succeeds(
        """
        import os, shutil, sqlite3, sys, tempfile
        from pathlib import Path

        for folder in [Path(), Path.home() / ".cache", Path(sys.argv[1])]:
            with open(folder / "log.txt", "a") as log:
                log.write("new\\n")
            assert (folder / "log.txt").read_text() == "old\\nnew\\n"

            with open(folder / "best.pt", "r+b") as weights:
                weights.write(b"WEIGHTS")
            assert (folder / "best.pt").read_bytes()[:14] == b"WEIGHTSweights"

            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft:
                draft.write(b"new")
            os.replace(draft.name, folder / "best.pt")
            assert (folder / "best.pt").read_bytes() == b"new"

            os.chmod(folder / "runs/1/last.pt", 0o600)
            os.utime(folder / "runs/1/last.pt", (0, 0))
            os.truncate(folder / "runs/1/last.pt", 3)
            assert (folder / "runs/1/last.pt").stat().st_size == 3

            os.remove(folder / "gone.txt")
            shutil.rmtree(folder / "runs")
            (folder / "runs/2").mkdir(parents=True)
            os.rename(folder / "logs", folder / "logs.old")
            os.symlink("best.pt", folder / "latest.pt")

            with sqlite3.connect(str(folder / "runs/2/study.db")) as study:
                study.execute("create table trials (loss)")

            found = {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()} - {"train.py"}
            assert found == {"log.txt", "best.pt", "latest.pt", "logs.old/1.txt", "runs/2/study.db"}, found

        assert Path("outputs/best.pt").read_bytes() == b"new"
        Path("outputs/through-a-link").write_text("new")
        assert Path(sys.argv[1], "through-a-link").read_text() == "new"
        """,
        machine.path("elsewhere"),
    )


@pytest.mark.parametrize("user", ["this user"], indirect=True)
def test_a_dataset_is_listed_whole_beside_what_was_written(machine):
    for number in range(1_100):
        machine.write(f"project/data/{number}/a.png", "")
    machine.succeeds(
        """
        import glob, os, pathlib

        open("data/labels.cache", "w").close()
        assert sum(len(files) for _, _, files in os.walk("data")) == 1_101
        assert len(list(pathlib.Path("data").rglob("*.png"))) == len(glob.glob("data/*/*.png")) == 1_100
        assert not any(entry.is_symlink() for entry in os.scandir("data"))
        """
    )


@pytest.mark.parametrize(("tier", "user"), [("landlock", "this user")], indirect=["user"])
def test_native_code_saves_outside_the_project_and_reads_back(machine):
    if not all(map(importlib.util.find_spec, ["torch", "safetensors", "tokenizers"])):
        pytest.skip("it needs torch, safetensors and tokenizers")

    machine.succeeds(
        """
        import sys, tokenizers, torch
        from safetensors.torch import load_file, save_file

        file = sys.argv[1]
        torch.save(torch.ones(1), file)
        assert torch.load(file, mmap=True) == 1

        save_file({"a": torch.zeros(1)}, file)
        assert load_file(file)["a"] == 0

        tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0}, "a")).save(file)
        assert tokenizers.Tokenizer.from_file(file).get_vocab() == {"a": 0}
        """,
        machine.path("elsewhere/best.pt"),
    )


def test_a_shell_script_works_in_the_project(machine):
    script = """
        set -e
        rm -r runs gone.txt && mv logs logs.old && mkdir -p runs/2
        echo new | tee runs/2/log.txt >> log.txt
        cat log.txt logs.old/1.txt runs/2/log.txt | tr '\\n' ' '
    """
    machine.rehearse(Path(machine.write("project/train.sh", script)).name)
    assert "old new old new" in machine.log


@pytest.mark.parametrize("tier", KERNEL_TIERS)
def test_other_programs_change_nothing_anywhere(machine):
    script = """
        for folder in "$@"; do
            echo new > "$folder/best.pt"; echo new >> "$folder/log.txt"; echo new > "$folder/new.txt"
            mv "$folder/logs" "$folder/moved"; rm -rf "$folder/runs" "$folder/gone.txt"
        done
        echo tried
    """
    machine.write("project/train.sh", f"set -- . {machine.root}/project {machine.root}/elsewhere ~/.cache\n{script}")
    machine.rehearse("train.sh")
    assert "tried" in machine.log


@pytest.mark.parametrize(("tier", "user"), [("namespaces", "not root")], indirect=["user"])
def test_a_project_that_belongs_to_others_can_be_written(machine):
    for path in [machine.root, *machine.root.rglob("*")]:
        os.chown(path, 0, 0)
        path.chmod(0o777)
    machine.succeeds(
        """
        import sys

        open("logs/1.txt", "a").write("new")
        open("runs/1/new.pt", "w").close()
        open(sys.argv[1][6:], "w").close()
        """,
        f"--out={machine.root}/elsewhere/logs/new.txt",
    )


@pytest.mark.parametrize(("tier", "user"), [("namespaces", "this user")], indirect=["user"])
@pytest.mark.parametrize("ids", [[], ["unshare", "--map-user=7", "--map-group=7"]], ids=["as root", "as a user"])
def test_a_volume_mounted_in_the_project_is_covered_too(machine, ids):
    if subprocess.run(["unshare", "-rm", *ids, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user cannot mount a volume")

    volume = machine.path("project/my data,1")
    volume.mkdir()
    mounted = ["unshare", "-rm", "sh", "-c", 'mount --bind ../elsewhere "$0" && exec "$@"', volume, *ids]
    machine.succeeds(
        """
        import os

        for folder in [".", "my data,1"]:
            os.remove(f"{folder}/gone.txt")
            open(f"{folder}/new.pt", "w").close()
            open(f"{folder}/log.txt", "a").write("new")
            assert open(f"{folder}/log.txt").read() == "old\\nnew"
        """,
        before=mounted,
    )


def test_the_network_is_off_unless_allowed(machine, server):
    download = f"import urllib.request; urllib.request.urlopen('http://127.0.0.1:{server.server_port}/')"

    (gap,) = machine.rehearse(machine.python, "-c", download)["gaps"]
    assert server.visits == 0
    assert "--allow-network" in gap["help"]

    machine.succeeds(download, flags=["--allow-network"])
    assert server.visits == 1


@pytest.mark.parametrize("tier", KERNEL_TIERS)
def test_other_programs_reach_no_server(machine, server):
    machine.rehearse("bash", "-c", f"echo 'GET / HTTP/1.0' > /dev/tcp/127.0.0.1/{server.server_port} || echo refused")
    assert machine.log.endswith("refused\n")


def test_ranks_reach_each_other_and_workers_share_memory(machine):
    machine.succeeds(
        """
        import multiprocessing, socket

        listener = socket.create_server(("127.0.0.1", 0))
        socket.create_connection(("localhost", listener.getsockname()[1])).send(b"x")
        assert listener.accept()[0].recv(1) == b"x"

        shared = multiprocessing.Value("i", 0)
        worker = multiprocessing.get_context("fork").Process(target=setattr, args=[shared, "value", 7])
        worker.start()
        worker.join()
        assert shared.value == 7
        """
    )


@pytest.mark.parametrize("user", ["this user"], indirect=True)
def test_a_script_cannot_show_itself_the_gpus(machine):
    machine.succeeds(
        """
        import ctypes, os

        os.environ["CUDA_VISIBLE_DEVICES"] = "0"
        getenv = ctypes.CDLL(None).getenv
        getenv.restype = ctypes.c_char_p
        assert getenv(b"CUDA_VISIBLE_DEVICES") == b""
        assert os.environ["WANDB_MODE"] == "disabled"
        """
    )


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize(
    ("tier", "ending"),
    [*((tier, "SIGKILL") for tier in [*KERNEL_TIERS, "none"]), ("namespaces", "SIGINT"), ("landlock", "SIGTERM")],
)
def test_nothing_is_left_after_a_signal(machine, ending):
    ending = signal.Signals[ending]
    script = """
        import os, shutil, subprocess, time

        shutil.rmtree("runs")
        open("best.pt", "w").close()
        print(os.getpid(), subprocess.Popen(["sleep", "60"], start_new_session=True).pid)
        time.sleep(60)
    """
    machine.write("project/train.py", script)
    before = machine.snapshot()

    process = machine.start(machine.python, "train.py")
    line = process.stderr.readline()
    machine.skip_if_lacking(line)
    pids = [int(pid) for pid in line.split()]

    # A terminal signals the whole group.
    (os.killpg if ending == signal.SIGINT else os.kill)(process.pid, ending)
    output, _ = process.communicate(timeout=30)

    deadline = time.monotonic() + 30
    while any(map(is_running, pids)) or list(machine.temporary.iterdir()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    assert machine.snapshot() == before

    if ending != signal.SIGKILL:
        assert process.returncode == 2
        assert json.loads(output)["gaps"][0]["message"] == "the rehearsal was interrupted"


def test_without_a_fence_nothing_is_started(project):
    result = project.run("rehearse", "--", "touch", "started", env={"INBOUNDS_TEST_FENCES": ""})

    assert result.returncode == 2
    assert "--no-fence" in result.stderr
    assert project.snapshot() == {}


@pytest.mark.parametrize("tier", KERNEL_TIERS)
@pytest.mark.parametrize("user", ["this user"], indirect=True)
def test_the_python_package_enters_the_fence_too(machine):
    package = Path(pytest.importorskip("inbounds._native").__file__).parent.parent
    machine.program = ["env", f"PYTHONPATH={package}", sys.executable, "-B", "-m", "inbounds"]
    machine.succeeds("import shutil; shutil.rmtree('runs')")
