import shlex
from typing import NamedTuple

import pytest

from fastevals.cli.app import run
from fastevals.cli.demo import fraud_log


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, which holds a small fraud log."""
    monkeypatch.chdir(tmp_path)
    log = fraud_log(30_000)
    log.with_columns(fold=log["id"] % 3).write_parquet("log.parquet")
    return tmp_path


@pytest.fixture
def command(folder, capsys):
    """Run a command line in this process."""

    def call(line):
        return Outcome(run(shlex.split(line)), *capsys.readouterr())

    return call
