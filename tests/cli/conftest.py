import io
import shlex
from typing import NamedTuple

import pandas as pd
import pytest

from bayesdecide.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str

    def table(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out))


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, iris):
    """Run a command line in an empty folder that holds iris.csv and its two harder species as two.csv."""
    monkeypatch.chdir(tmp_path)
    table = pd.concat(iris, axis=1)
    table.to_csv("iris.csv", index=False)
    table[50:].to_csv("two.csv", index=False)

    def run(command):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(command))
        return Run(stop.value.code, *capsys.readouterr())

    return run
