"""Objects in S3: listing them, reading them, and letting Polars scan them.

Each process finds its own credentials, from the usual AWS settings, at the moment it needs them.
Only `storage_options` returns one, so all else may be pickled, stored or printed.
"""

import errno
import io
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import islice
from typing import Any, BinaryIO, cast

from fastevals.errors import InputError, import_extra

SCHEME = "s3://"

_WILDCARD = re.compile(r"[*?\[]")
_CREDENTIALS = re.compile(r"^[^/]*[:@]|[?&][\w-]*(access|secret|token|signature)[\w-]*=", re.I)
_DENIED = errno.EACCES, "Access is denied. Check the AWS credentials and what they may do"
_MISSING = errno.ENOENT, "There is no such object"
_BUSY = errno.EAGAIN, "S3 asks for fewer requests"
_CAUSES = {
    "NoSuchBucket": (errno.ENXIO, "There is no such bucket"),
    **dict.fromkeys(["404", "NoSuchKey"], _MISSING),
    **dict.fromkeys(["403", "AccessDenied", "InvalidAccessKeyId", "ExpiredToken"], _DENIED),
    "SlowDown": _BUSY,
}


class Changed(OSError):
    """The error for an object that is not in the version that a request named."""


@dataclass(frozen=True)
class Object:
    url: str
    size: int
    version: str  # the ETag, which changes with the content


def is_url(location: object) -> bool:
    return isinstance(location, str) and location.startswith(SCHEME)


def bucket_and_key(url: str) -> tuple[str, str]:
    """Split a URL into bucket and key. Call this before showing a URL, as it may hold a secret."""
    path = url.removeprefix(SCHEME)
    if _CREDENTIALS.search(path):
        raise InputError(
            "An s3:// URL must not hold credentials or a port, as it is stored with the results. "
            "Write s3://BUCKET/KEY, and set AWS_PROFILE, AWS_ACCESS_KEY_ID or AWS_ENDPOINT_URL."
        )
    bucket, _, key = path.partition("/")
    if not re.fullmatch(r"[\w.-]+", bucket):
        raise InputError(f"{url} does not name a bucket. Write s3://BUCKET/KEY.")
    return bucket, key


def as_folder(key: str) -> str:
    """Return what the keys of the objects in that folder start with."""
    return key.rstrip("/") + "/" if key else ""


def find(url: str) -> list[Object]:
    """Return the object at a URL, or else those in the folder, or else those that the glob matches.

    They come in the order of their keys, hidden ones included. A glob may match folders too.
    """
    bucket, key = bucket_and_key(url)
    with explained(url):
        if key and not key.endswith("/"):
            with suppress(FileNotFoundError, PermissionError):  # a listing says more
                return [describe(url)]
        found = list(objects(bucket, as_folder(key)))
        if found or not (wildcard := _WILDCARD.search(key)):
            return found
        pattern = url.rstrip("/").split("/")
        candidates = objects(bucket, key[: wildcard.start()])
        return [each for each in candidates if _matches(each.url.split("/"), pattern)]


def folder_holds(url: str, ending: str = "") -> bool:
    """Tell whether one of a folder's first objects has this ending, as far as we may look."""
    bucket, key = bucket_and_key(url)
    with explained(url), suppress(PermissionError):
        return any(o.url.endswith(ending) for o in islice(objects(bucket, as_folder(key)), 1000))
    return False


def describe(url: str) -> Object:
    """Return the object as it is now, or raise OSError."""
    bucket, key = bucket_and_key(url)
    with s3() as client:
        head = client.head_object(Bucket=bucket, Key=key)
    return Object(url, head["ContentLength"], head["ETag"])


def objects(bucket: str, prefix: str, nested: bool = True) -> Iterator[Object]:
    """Yield every object whose key starts with the prefix, or raise OSError."""
    with s3() as client:
        pages = client.get_paginator("list_objects_v2").paginate(
            Bucket=bucket, Prefix=prefix, **({} if nested else {"Delimiter": "/"})
        )
        for page in pages:
            for entry in page.get("Contents", ()):
                if not entry["Key"].endswith("/"):  # which only marks a folder
                    yield Object(f"{SCHEME}{bucket}/{entry['Key']}", entry["Size"], entry["ETag"])


def open_object(stored: Object, in_order: bool = False) -> BinaryIO:
    """Open one version of an object as a seekable file. Reads raise OSError, also on a change.

    A download that is cut resumes. To read `in_order` takes one request, and to jump about takes
    one for each small range.
    """
    reader = import_extra("smart_open.s3", "s3").Reader(
        *bucket_and_key(stored.url),
        client=_OneVersion(stored.version),
        defer_seek=True,
        range_chunk_size=None if in_order else min(max(stored.size // 64, 1 << 16), 1 << 23),
    )
    return cast(BinaryIO, reader) if stored.size else io.BytesIO()


def is_scannable(url: str) -> bool:
    """Tell whether Polars would read this very key. It tidies keys, and reads `a` for `/a`."""
    return not {"", ".", ".."} & set(bucket_and_key(url)[1].split("/"))


def scan_options(url: str) -> dict[str, Any]:
    """Return the keywords for `pl.scan_parquet(url, glob=False, ...)` to fetch single columns.

    Polars quotes the server's reply in its errors, and that can name the access key. So when a
    scan fails, never show its error: read through `open_object`, whose errors are safe.
    """
    with explained(url), s3() as client:
        options = {"aws_region": _region(client, bucket_and_key(url)[0]), "max_retries": 2}
        endpoint = client.meta.endpoint_url
    if not re.fullmatch(r"https://s3[\w.-]*\.amazonaws\.com", endpoint):
        options |= {"aws_endpoint_url": endpoint, "aws_allow_http": "true"}
    return {"storage_options": options, "credential_provider": _current_credentials}


def storage_options(url: str) -> dict[str, str]:
    """Return the credentials for a library that takes them itself. Never keep or send them."""
    options = scan_options(url)["storage_options"] | _current_credentials()[0]
    return {name: value for name, value in options.items() if name.startswith("aws_")}


@contextmanager
def explained(url: str) -> Iterator[None]:
    """Turn a failure to read into an InputError that names the URL."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {url}: {error.strerror or error}.") from None


@contextmanager
def s3() -> Iterator[Any]:
    """Lend this process's client. Its failures become OSError, in words that quote no secret."""
    import_extra("boto3", "s3")
    from botocore import exceptions

    try:
        yield _connection()[1]
    except exceptions.ClientError as error:
        code = error.response.get("Error", {}).get("Code")
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        if status in (409, 412):
            raise Changed(errno.ESTALE, "It changed while it was being read") from None
        known = _BUSY if status == 429 else _CAUSES.get(code)
        raise OSError(*known or (errno.EIO, f"S3 answered {code}")) from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError):
        cause = "S3 does not answer. Check the network, and AWS_ENDPOINT_URL if it is set"
        raise OSError(errno.EHOSTUNREACH, cause) from None
    except exceptions.NoCredentialsError:
        cause = "There are no AWS credentials. Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and its secret"
        raise OSError(errno.ENOTCONN, cause) from None
    except exceptions.BotoCoreError as error:
        cause = f"The AWS client failed with {type(error).__name__}. Check the AWS settings"
        raise OSError(errno.EIO, cause) from None


@dataclass(frozen=True)
class _OneVersion:
    """All that smart_open asks of a client."""

    version: str

    def get_object(self, **request: Any) -> Any:
        with s3() as client:
            return client.get_object(**request, IfMatch=self.version)


def _matches(path: Sequence[str], pattern: Sequence[str]) -> bool:
    """Tell whether the pattern matches the path or one of its folders.

    `**` is any number of them.
    """
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_matches(path[skipped:], pattern[1:]) for skipped in range(len(path)))
    if not path or not (path[0] == pattern[0] or fnmatchcase(path[0], pattern[0])):
        return False
    return _matches(path[1:], pattern[1:])


def _connection() -> tuple[Any, Any]:
    """Return a session and its client, made anew when the environment's AWS settings change."""
    return _connect(frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))


@lru_cache(maxsize=1)
def _connect(settings: frozenset[tuple[str, str]]) -> tuple[Any, Any]:
    import boto3
    from botocore.config import Config

    session = boto3.Session()
    config = Config(connect_timeout=3, retries={"mode": "standard"}, max_pool_connections=64)
    try:
        return session, session.client("s3", config=config)
    except ValueError:
        raise OSError(errno.EINVAL, "AWS_ENDPOINT_URL or the AWS region is malformed") from None


@lru_cache
def _region(client: Any, bucket: str) -> str:
    """Return a bucket's region. boto3 follows a redirect to another region, and Polars does not."""
    try:
        reply = client.head_bucket(Bucket=bucket)
    except client.exceptions.ClientError as error:  # even a refusal names the region
        reply = error.response
    headers = reply["ResponseMetadata"]["HTTPHeaders"]
    return str(headers.get("x-amz-bucket-region") or client.meta.region_name)


def _current_credentials() -> tuple[dict[str, str], int]:
    """Return the keys, and when Polars should ask again, as those of a role expire."""
    found = _connection()[0].get_credentials().get_frozen_credentials()
    keys = {"aws_access_key_id": found.access_key, "aws_secret_access_key": found.secret_key}
    token = {"aws_session_token": found.token} if found.token else {}
    return keys | token, int(time.time()) + 300
