"""What only a fresh process shows: its imports and its streams."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
import json, shlex, sys
from bayesdecide.cli import main
for command in sys.argv[1:]:
    try:
        main(shlex.split(command))
    except SystemExit as stop:
        assert stop.code == 0, command
print(json.dumps(sorted({name.partition(".")[0] for name in sys.modules})))
"""


def imported_by(*commands):
    done = subprocess.run([sys.executable, "-c", SCRIPT, *commands], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(json.loads(done.stdout.splitlines()[-1]))


def test_help_imports_nothing_heavy():
    commands = [f"{name} --help" for name in ("", "demo", "fit", "decide", "compare", "study")]
    assert not imported_by(*commands, "--version") & {"numpy", "pandas", "scipy", "sklearn", "pymc"}


@pytest.mark.usefixtures("run")
def test_plugin_and_conjugate_commands_never_import_pymc():
    modules = imported_by(
        "fit two.csv --target species --method plugin --out m.nc",
        "decide m.nc two.csv",
        "fit two.csv --target species --method conjugate --out m.nc",
        "decide m.nc two.csv",
        "compare two.csv --target species --exclude lkj --folds 2 --report r.html",
        "study two.csv --target species --sizes 10 --replicates 2",
    )
    assert "sklearn" in modules
    assert not modules & {"pymc", "pytensor", "nutpie", "numba"}


def test_output_is_utf8_in_an_ascii_locale(tmp_path):
    (tmp_path / "t.csv").write_text("x,class\n1.5,bénin\n2.5,bénin\n4.5,恶性\n6.5,恶性\n", encoding="utf-8")
    command = [
        sys.executable,
        "-m",
        "bayesdecide",
        "fit",
        tmp_path / "t.csv",
        "--target=2",
        "--method=plugin",
    ]
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run(command, capture_output=True, env=os.environ | locale, check=True)
    assert "Decide '恶性' rather than 'bénin' where x > 3.75" in done.stdout.decode("utf-8")


def python(script, *arguments):
    # Under a limit on file size, some versions of Python would leave cut-off bytecode behind.
    return subprocess.run([sys.executable, "-B", "-c", script, *arguments], capture_output=True, text=True)


FULL_DISK = """
import resource, sys
from bayesdecide.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
main(sys.argv[1:])
"""


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on file size")
@pytest.mark.parametrize("out", ["new.nc", "x.xlsx", "x.csv"])
def test_a_full_disk_ends_in_one_line(run, out):
    fit = "fit two.csv --target species --method plugin"
    run(f"{fit} --out m.nc")
    Path(out).write_text("earlier")
    before = set(Path().iterdir())
    done = python(FULL_DISK, *(fit if out == "new.nc" else "decide m.nc two.csv").split(), "--out", out)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert done.stderr.splitlines()[-1].startswith(f"Error: {out}: File too large")
    assert (set(Path().iterdir()), Path(out).read_text()) == (before, "earlier")


STOPPED_WRITE = """
import os, sys
from bayesdecide.storage import write_bytes
os.fsync = lambda file: os.kill(os.getpid(), int(sys.argv[2]))
write_bytes(sys.argv[1], b"new")
"""


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_sigterm_leaves_no_partial_file(tmp_path):
    (tmp_path / "out.csv").write_text("earlier")
    done = python(STOPPED_WRITE, tmp_path / "out.csv", str(signal.SIGTERM.value))
    assert done.returncode == -signal.SIGTERM
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
