import gzip
import io
import json
import os
import pickle
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import count

import polars as pl
import pyarrow.parquet as pq
import pytest
from botocore.exceptions import EndpointConnectionError
from moto.core import DEFAULT_ACCOUNT_ID
from moto.moto_server.werkzeug_app import create_backend_app
from moto.s3.models import s3_backends
from polars.testing import assert_frame_equal
from werkzeug.serving import make_server

import fastevals
from fastevals.errors import InputError
from fastevals.output import bucket, store
from fastevals.runtime import s3
from tests.output.test_store import NEW, OLD, PAGE, held, write
from tests.read.reading import select
from tests.test_failing import log_of

pytestmark = pytest.mark.slow

BINARY = {"label": "label", "score": "score"}
_numbers = count()


class Server:
    """moto's S3. It takes one request at a time, so that a conditional write is atomic."""

    def __init__(self):
        self.app, self.lock, self.bytes_sent = create_backend_app("s3"), threading.Lock(), 0
        self.requests, self.spoil = [], None

    def __call__(self, request, respond):
        with self.lock:
            self.requests.append((request["REQUEST_METHOD"], request["PATH_INFO"]))
            answer = partial(self.spoil, self.app) if self.spoil else self.app
            body = b"".join(answer(request, respond))
            self.bytes_sent += len(body)
        return [body]


@pytest.fixture(scope="module", autouse=True)
def server():
    app = Server()
    http = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=http.serve_forever, daemon=True).start()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in {
            "AWS_ACCESS_KEY_ID": "dummy-key-id",
            "AWS_SECRET_ACCESS_KEY": "dummy-secret",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{http.port}",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_MAX_ATTEMPTS": "1",
        }.items():
            patch.setenv(name, value)
        yield app
    http.shutdown()


@pytest.fixture
def root():
    """The URL of a new bucket."""
    name = f"bucket-{next(_numbers)}"
    with s3.s3() as client:
        client.create_bucket(Bucket=name)
    return f"s3://{name}"


def put(url, content=b"x"):
    if isinstance(content, pl.DataFrame):
        content.write_parquet(file := io.BytesIO())
        content = file.getvalue()
    s3_backends[DEFAULT_ACCOUNT_ID]["aws"].put_object(*s3.bucket_and_key(url), content)


def names(url):
    return {each.url.removeprefix(f"{url}/").removesuffix(".parquet") for each in s3.find(url)}


@contextmanager
def cut_off(changes):
    """The network fails for good after so many changes to files, as it does for a killed run."""
    left = changes

    def before_sending(request, **_):
        nonlocal left
        left -= request.method in ("PUT", "DELETE") and not request.url.endswith("lock")
        if left < 0:
            raise EndpointConnectionError(endpoint_url="")

    with s3.s3() as client:
        client.meta.events.register("before-send.s3", before_sending)
    try:
        yield
    finally:
        client.meta.events.unregister("before-send.s3", before_sending)


@pytest.mark.parametrize(
    ("location", "found"),
    [
        ("log/a", ["log/a"]),
        ("log", ["log/a", "log/d=1/b", "log/p1", "log/p[1]"]),
        ("log/d=1/", ["log/d=1/b"]),
        ("log/p[1]", ["log/p[1]"]),
        ("log/p[0-9]", ["log/p1"]),
        ("*/a", ["log/a", "logs/a"]),
        ("*/b", []),
        ("**/b", ["log/d=1/b"]),
        ("log/d=?", ["log/d=1/b"]),
        ("lo", []),
    ],
)
def test_a_url_is_an_object_a_folder_or_a_glob(root, location, found):
    for key in ("log/", "log/a", "log/d=1/b", "log/p1", "log/p[1]", "logs/a"):
        put(f"{root}/{key}")
    assert [each.url for each in s3.find(f"{root}/{location}")] == [
        f"{root}/{key}" for key in found
    ]


def test_an_object_is_read_in_one_version_only(root):
    put(f"{root}/a", b"0123456789")
    [found] = s3.find(f"{root}/a")
    file = s3.open_object(found)
    assert (file.seek(-3, os.SEEK_END), file.read(2), file.read()) == (7, b"78", b"9")
    put(f"{root}/a", b"9876543210")
    with pytest.raises(InputError, match="changed"), s3.explained(found.url):
        s3.open_object(found).read()


def test_a_scan_reads_any_key_and_carries_no_credentials(root):
    put(url := f"{root}/t=a%3Ab c/é+#?[1].parquet", pl.DataFrame({"x": [7]}))
    scan = pl.scan_parquet(url, glob=False, **s3.scan_options(url))
    assert scan.collect().item() == 7
    assert b"dummy" not in pickle.dumps((scan, s3.scan_options(url)))


@pytest.mark.parametrize(
    "url",
    [
        "s3://id:hush@bucket/a",
        "s3://id:hu/sh+hush@bucket/a",
        "s3://bucket/a?X-Amz-Signature=hush",
        "s3://bucket/a?x=1&secret_key=hush",
    ],
)
@pytest.mark.parametrize("use", [s3.find, store.check_writable, store.read_run])
def test_credentials_in_a_url_are_refused_and_not_repeated(url, use):
    with pytest.raises(InputError, match="must not hold credentials") as refusal:
        use(url)
    assert "hush" not in str(refusal.value)


@pytest.mark.parametrize("use", [s3.find, store.check_writable, store.read_run])
def test_a_missing_bucket_and_a_silent_endpoint_are_named(use, monkeypatch):
    with pytest.raises(InputError, match=r"s3://absent/a.*no such bucket"):
        use("s3://absent/a")
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{reserved.getsockname()[1]}")
        with pytest.raises(InputError, match="does not answer"):
            use("s3://absent/a")


def test_a_rerun_replaces_our_objects_and_no_others(root):
    write(root, "old", OLD, extras={"report.html": PAGE})
    put(f"{root}/summary.parquet", pl.DataFrame({"theirs": [1]}))
    put(f"{root}/below/curves.parquet")
    store.check_writable(root, tables=NEW)
    write(f"{root}/", "new")
    assert held(root) == ("new", NEW)
    assert names(root) == {*NEW, "summary", "below/curves"}
    with pytest.raises(InputError, match="did not write it"):
        write(root, "next", ["summary"])
    with pytest.raises(InputError, match="is an input"):
        write(root, "next", inputs=[f"{root}/gates.parquet"])


def test_an_upload_cut_off_at_any_step_leaves_a_whole_run(root, monkeypatch):
    old, new, seen = ["metrics", "curves"], ["metrics", "gates"], []
    write(root, "old", old)
    for step in range(11):
        with cut_off(step), pytest.raises(InputError, match="Cannot write"):
            write(root, "new", new)
        seen.append(held(root))  # under the lease that was left, so it can repair nothing
        with monkeypatch.context() as later:
            later.setattr(bucket, "LEASE_SECONDS", -1)
            write(root, "old", old)
        assert names(root) == set(old)
    assert seen == [("old", old)] * 4 + [("new", new)] * 7


def test_runs_that_race_never_mix(root):
    write(root, "old", OLD)
    with ThreadPoolExecutor() as pool:
        racers = [pool.submit(write, root, run) for run in "abc"]
        while not all(racer.done() for racer in racers):
            assert held(root)[1] in (OLD, NEW)
    assert [racer.exception() for racer in racers] == [None] * 3
    assert names(root) == set(NEW)


def test_a_run_that_stalled_past_its_lease_changes_nothing(root, monkeypatch):
    stalled = bucket.BucketFolder(root)
    with stalled.locked(patience=0):
        monkeypatch.setattr(bucket, "LEASE_SECONDS", -1)
        write(root, "new")
        with pytest.raises(OSError, match="another took"):
            stalled.remove("metrics.parquet")
    assert held(root) == ("new", NEW)


def test_a_listing_of_over_a_thousand_objects_is_complete(root):
    for day in range(1010):
        put(f"{root}/log/day={day}/part.csv", b"label,score\n1,0.9\n0,0.1\n")
    assert len(s3.find(f"{root}/log/*/*.csv")) == 1010
    # Keys are listed as text, so these days are on the second page.
    result = fastevals.evaluate(f"{root}/log", **BINARY, where="day BETWEEN 995 AND 999")
    assert result.confusion["count"].sum() == 10


@pytest.mark.parametrize("has_checksums", [False, True])
def test_only_the_needed_columns_are_fetched(root, server, has_checksums):
    log = log_of(4000).with_columns(payload=pl.Series([os.urandom(1000) for _ in range(4000)]))
    pq.write_table(log.to_arrow(), file := io.BytesIO(), write_page_checksum=has_checksums)
    put(url := f"{root}/log.parquet", file.getvalue())
    before = server.bytes_sent
    assert_frame_equal(*(fastevals.evaluate(each, **BINARY).metrics for each in (url, log)))
    assert server.bytes_sent - before < s3.describe(url).size / 2


def test_a_damaged_object_is_named(root):
    put(f"{root}/log/good.parquet", log_of(9))
    put(f"{root}/log/torn.parquet", b"PAR1 and no more")
    with pytest.raises(InputError, match=f"{root}/log/torn.parquet"):
        fastevals.evaluate(f"{root}/log", **BINARY)


def test_a_nightly_job_on_a_cluster_lives_in_s3(root):
    def run(*arguments):
        command = [sys.executable, "-m", "fastevals", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return (done.stdout + done.stderr).encode()

    log = log_of(900)
    for day, part in enumerate(log.drop("label").iter_slices(300)):
        put(f"{root}/log/day={day}/part.parquet", part)
    put(f"{root}/log/_SUCCESS", b"")
    put(f"{root}/labels.csv", log.select("id", "label").write_csv().encode())

    job = f"{root}/log --labels {root}/labels.csv --id id --label label --score score"
    said = run("evaluate", *job.split(), "--out", f"{root}/out", "--scheduler=local", "--threads=1")
    said += run("report", f"{root}/out")
    expected = fastevals.evaluate(log, **BINARY).metrics
    assert_frame_equal(fastevals.load(f"{root}/out").metrics, expected)
    assert names(f"{root}/out") == {"metrics", "confusion", "audit", "report.html"}
    stored = b"".join(s3.open_object(each).read() for each in s3.find(f"{root}/out"))
    assert b"dummy" not in said + stored


@pytest.mark.parametrize("table", ["t", "env=prod"])
@pytest.mark.parametrize(
    ("mark", "part", "location"),
    [
        (".hoodie/1.commit", "day=1/a.parquet", ""),
        ("_delta_log/0.json", "day=1/a.parquet", "day=1"),
        ("_delta_log/0.json", "a.parquet", "*.parquet"),
        ("metadata/v1.metadata.json", "data/day=1/a.parquet", "data/"),
    ],
)
def test_a_table_is_not_read_as_loose_parts(root, table, mark, part, location):
    put(f"{root}/{table}/{part}", log_of(10))
    put(f"{root}/{table}/{mark}", b"{}")
    for log in (f"{root}/{table}/{location}", root):
        with pytest.raises(InputError, match="deleted and unfinished rows"):
            fastevals.evaluate(log, **BINARY)


def test_only_what_a_stream_has_committed_is_read(root):
    put(f"{root}/sink/a.parquet", log_of(10))
    put(f"{root}/sink/orphan.parquet", log_of(10))
    put(f"{root}/sink/_spark_metadata/0", b'v1\n{"path": "s3a://b/sink/a.parquet"}')
    assert fastevals.evaluate(f"{root}/sink/*.parquet", **BINARY).audit["rows"][0] == 10


def test_a_delta_table_is_read_in_its_current_version(root, tmp_path):
    for rows in (10, 20):
        log_of(rows).write_delta(tmp_path, mode="overwrite")
    for path in (path for path in tmp_path.rglob("*") if path.is_file()):
        put(f"{root}/t/{path.relative_to(tmp_path)}", path.read_bytes())
    # deltalake holds the GIL while it reads, which would stop a server in the same process.
    line = [sys.executable, "-m", "fastevals", "evaluate", f"{root}/t", "--json"]
    printed = subprocess.check_output([*line, "--label", "label", "--score", "score"], timeout=60)
    assert json.loads(printed)["audit"]["read"] == 20
    assert b"dummy" not in pickle.dumps(select(f"{root}/t").parts)


def test_a_key_with_two_slashes_is_its_own_object(root):
    put(f"{root}/a", log_of(10))
    put(f"{root}//a", log_of(20))
    assert fastevals.evaluate(f"{root}//a", **BINARY).audit["rows"][0] == 20


@pytest.mark.parametrize("status", ["412 Precondition Failed", "409 Conflict"])
def test_a_lock_is_ours_though_the_reply_to_its_write_was_lost(root, server, monkeypatch, status):
    def refuse_what_was_done(app, request, respond):
        if request["REQUEST_METHOD"] != "PUT" or not request["PATH_INFO"].endswith("lock"):
            return app(request, respond)
        list(app(request, lambda *_: None))
        respond(status, [])
        return []

    monkeypatch.setattr(server, "spoil", refuse_what_was_done)
    monkeypatch.setattr(bucket, "_RENEWAL_SECONDS", 0.01)
    write(root, "new")
    assert names(root) == set(NEW)


def test_a_store_may_allow_one_write_a_second_for_a_key(root, server, monkeypatch):
    written = {}

    def limit(app, request, respond):
        if request["REQUEST_METHOD"] in ("PUT", "DELETE") and "lock" in request["PATH_INFO"]:
            if time.monotonic() < written.get(request["PATH_INFO"], -1) + 1:
                respond("429 Too Many Requests", [])
                return []
            written[request["PATH_INFO"]] = time.monotonic()
        return app(request, respond)

    monkeypatch.setattr(server, "spoil", limit)
    write(root, "old", OLD)
    write(root, "new")
    assert (held(root), names(root)) == (("new", NEW), set(NEW))


def test_gzip_takes_few_requests_and_a_cut_download_resumes(root, server, monkeypatch):
    def cut_once(app, request, respond):
        body = b"".join(app(request, respond))
        if len(body) > 300_000 and (cuts.append(request) or len(cuts) == 2):
            return [body[:200_000]]
        return [body]

    log, cuts = log_of(100_000), []
    put(url := f"{root}/log.csv.gz", gzip.compress(log.write_csv().encode(), 1))
    monkeypatch.setattr(server, "spoil", cut_once)
    monkeypatch.setattr(server, "requests", [])
    found, expected = (fastevals.evaluate(each, **BINARY, resamples=0) for each in (url, log))
    assert_frame_equal(found.metrics, expected.metrics)
    assert len(cuts) > 2
    assert server.requests.count(("GET", url.removeprefix("s3:/"))) < 8
