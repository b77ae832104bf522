"""A result folder in S3, which has neither renames nor locks."""

import errno
import threading
import time
import uuid
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import BinaryIO, NamedTuple

from fastevals.output.folder import HIDDEN, Folder, attempts
from fastevals.runtime import s3

LEASE_SECONDS = 30.0

_RENEWAL_SECONDS = 5.0
_LOCK, _PROBE = f"{HIDDEN}lock", f"{HIDDEN}probe"


class BucketFolder(Folder):
    def __init__(self, url: str) -> None:
        self._bucket, key = s3.bucket_and_key(url)
        self._prefix = s3.as_folder(key)
        self._url = f"{s3.SCHEME}{self._bucket}/{self._prefix}"
        self._lease = _Lease(self._address(_LOCK))

    def __str__(self) -> str:
        return self._url

    def subfolders(self) -> list[str]:
        found = s3.objects(self._bucket, self._prefix, nested=True)
        names = (each.url.removeprefix(self._url) for each in found)
        return sorted({name.partition("/")[0] for name in names if "/" in name})

    def listing(self) -> dict[str, Hashable]:
        found = s3.objects(self._bucket, self._prefix, nested=False)
        versions = {each.url.removeprefix(self._url): each.version for each in found}
        return {name: version for name, version in versions.items() if name != _LOCK}

    def open(self, name: str) -> BinaryIO:
        return s3.open_object(s3.describe(self._url + name))

    def write(self, name: str, data: bytes) -> None:
        self._lease.confirm()
        with s3.s3() as client:
            client.put_object(**self._address(name), Body=data)

    def rename(self, old: str, new: str) -> None:
        self._lease.confirm()
        with s3.s3() as client:
            client.copy_object(**self._address(new), CopySource=self._address(old))
        self.remove(old)

    def remove(self, name: str) -> None:
        self._lease.confirm()
        with s3.s3() as client:
            client.delete_object(**self._address(name))

    def is_among(self, name: str, locations: Iterable[str]) -> bool:
        return self._url + name in locations

    def probe(self) -> None:
        probe = self._address(f"{_PROBE}-{uuid.uuid4().hex}")
        with s3.s3() as client:
            client.put_object(**probe, Body=b"")
        _delete(probe)

    @contextmanager
    def locked(self, patience: float) -> Iterator[None]:
        for _ in attempts(patience, pause=0.2):
            if self._lease.take():
                break
        with self._lease.kept():
            yield

    def _address(self, name: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + name}


class _Ownership(NamedTuple):
    owner: bytes
    version: str
    age: float  # in seconds


class _Lease:
    """A lock made of conditional writes to one object. It lapses when its holder is killed.

    The object names its owner. Some stores allow one write a second for a key, so it is read
    often and written seldom.
    """

    def __init__(self, address: dict[str, str]) -> None:
        self._address = address
        self._owner = uuid.uuid4().hex.encode()
        self._written_at = 0.0
        self._confirming = threading.Lock()

    def take(self) -> bool:
        with suppress(BlockingIOError):
            held = self._read()
            if not held or held.age > LEASE_SECONDS:
                return self._write_over(held)
            return held.owner == self._owner
        return False

    def confirm(self) -> None:
        """Fail if the lease was lost. Each change starts so, lest a stalled run harm another."""
        with self._confirming:
            held = self._read()
            is_due = time.monotonic() - self._written_at > _RENEWAL_SECONDS
            if not held or held.owner != self._owner or (is_due and not self._write_over(held)):
                raise OSError(errno.EBUSY, "This run stalled, and another took the folder")

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Renew the lease through uploads of any length, and then give it up."""
        finished = threading.Event()

        def keep() -> None:
            while not finished.wait(_RENEWAL_SECONDS):
                with suppress(OSError):  # the next change reports it
                    self.confirm()

        threading.Thread(target=keep, daemon=True).start()
        try:
            yield
        finally:
            finished.set()
            with suppress(OSError):  # or else it lapses
                self.confirm()
                _delete(self._address)

    def _read(self) -> _Ownership | None:
        with suppress(FileNotFoundError), s3.s3() as client:
            reply = client.get_object(**self._address)
            # Both times are the server's, so our own clock may be wrong.
            now = parsedate_to_datetime(reply["ResponseMetadata"]["HTTPHeaders"]["date"])
            age = (now - reply["LastModified"]).total_seconds()
            return _Ownership(reply["Body"].read().partition(b" ")[0], reply["ETag"], age)
        return None

    def _write_over(self, held: _Ownership | None) -> bool:
        condition = {"IfMatch": held.version} if held else {"IfNoneMatch": "*"}
        body = self._owner + b" " + uuid.uuid4().hex.encode()  # so that the ETag changes
        began = time.monotonic()
        try:
            with s3.s3() as client:
                client.put_object(**self._address, Body=body, **condition)
        except (s3.Changed, FileNotFoundError):
            # When a reply is lost, boto3's second try is refused because of its first.
            if not (now := self._read()) or now.owner != self._owner:
                return False
            if held and now.version == held.version:  # not written, so still due
                return True
        self._written_at = began
        return True


def _delete(address: dict[str, str]) -> None:
    """Delete an object that was written just now, which a store may make us wait for."""
    for _ in attempts(patience=5, pause=0.5):
        with suppress(BlockingIOError), s3.s3() as client:
            client.delete_object(**address)
            return
