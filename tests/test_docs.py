"""The manual's examples run, and print what the page shows after them."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
NUMBER = r"(-?\d+(?:\.\d+)?)"
EXAMPLES = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if (blocks := BLOCK.findall(page.read_text(encoding="utf-8")))
}
# Another machine's sampler makes other draws.
SAMPLING_NOISE = 0.04


def shows(shown, printed, noise=0.0):
    """Words are equal, decimals agree to their last digit, and "..." stands for anything."""
    parts = re.split(NUMBER, " ".join(shown.split()))
    pattern = NUMBER.join(".*?".join(map(re.escape, re.split(r" ?\.\.\. ?", words))) for words in parts[::2])
    if not (found := re.fullmatch(pattern, " ".join(printed.split()))):
        return False
    for ours, theirs in zip(parts[1::2], found.groups(), strict=True):
        decimals = max(len(each.partition(".")[2]) for each in (ours, theirs))
        if abs(float(ours) - float(theirs)) > (noise + 1.01 * 10**-decimals if decimals else 0):
            return False
    return True


def test_a_wrong_figure_is_noticed():
    assert shows("cost 0.31 ... in 40 rows", "cost  0.32 per\ncase in 40 rows")
    for printed in ("cost 0.33 in 40 rows", "cost 0.31 in 41 rows", "loss 0.31 in 40 rows", "cost 0.31 in 40"):
        assert not shows("cost 0.31 ... in 40 rows", printed)


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    names = {}
    for kind, code, shown in EXAMPLES[page]:
        if kind == "python":
            exec(compile(code, page, "exec"), names)
            printed = capsys.readouterr().out
            assert shows(shown, printed, SAMPLING_NOISE if "BayesianDiscriminant(" in code else 0), printed
            continue
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n|\n)*)", code, re.MULTILINE):
            words = [sys.executable, "-u", "-m", *shlex.split(command)]
            printed = subprocess.check_output(words, stderr=subprocess.STDOUT, encoding="utf-8")
            assert shows(shown, printed), printed


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^(.*uv run pytest.*)$", (ROOT / "README.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert command in (ROOT / ".ci" / "run").read_text()
