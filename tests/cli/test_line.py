from unittest import mock

from hypothesis import example, given, settings
from hypothesis import strategies as st

from fastevals.cli import jobs
from fastevals.cli.app import dispatch
from fastevals.cli.line import plain_job

WORDS = ["log", "", "a b", "-1", "--", "-h", "--label", "--by", "--by=a", "--json", "--no-json"]


@settings(deadline=None, max_examples=150)
@given(st.sampled_from(["evaluate", "split"]), st.lists(st.sampled_from(WORDS), max_size=6))
@example("evaluate", ["log", "--by", "-1", "--json", "--by", "--label", "--label", "", "a b"])
def test_a_plain_job_is_read_as_typer_reads_it(command, words):
    if job := plain_job([command, *words]):
        with mock.patch.object(jobs, "run", return_value=0) as run:
            dispatch([command, *words])
        name, logs, flags = run.call_args.args
        assert job == (name, logs or [], {k: v for k, v in flags.items() if v not in (None, [])})
