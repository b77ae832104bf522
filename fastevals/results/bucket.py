"""A result folder in S3, which has neither renames nor locks."""

import errno
import threading
import uuid
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import BinaryIO

from fastevals import remote
from fastevals.results.folder import Folder, attempts
from fastevals.results.staging import HIDDEN

LEASE_SECONDS = 30.0

_RENEWAL_SECONDS = 5.0
_LOCK, _PROBE = f"{HIDDEN}lock", f"{HIDDEN}probe"


class BucketFolder(Folder):
    def __init__(self, url: str) -> None:
        self._bucket, key = remote.bucket_and_key(url)
        self._prefix = remote.as_folder(key)
        self._url = f"{remote.SCHEME}{self._bucket}/{self._prefix}"
        self._lease = _Lease(self._address(_LOCK))

    def __str__(self) -> str:
        return self._url

    def listing(self) -> dict[str, Hashable]:
        found = remote.objects(self._bucket, self._prefix, nested=False)
        versions = {each.url.removeprefix(self._url): each.version for each in found}
        return {name: version for name, version in versions.items() if name != _LOCK}

    def open(self, name: str) -> BinaryIO:
        return remote.open_object(remote.describe(self._url + name))

    def write(self, name: str, data: bytes) -> None:
        self._lease.renew()
        with remote.s3() as client:
            client.put_object(**self._address(name), Body=data)

    def rename(self, old: str, new: str) -> None:
        self._lease.renew()
        with remote.s3() as client:
            client.copy_object(**self._address(new), CopySource=self._address(old))
        self.remove(old)

    def remove(self, name: str) -> None:
        self._lease.renew()
        with remote.s3() as client:
            client.delete_object(**self._address(name))

    def is_among(self, name: str, locations: Iterable[str]) -> bool:
        return self._url + name in locations

    def probe(self) -> None:
        with remote.s3() as client:
            client.put_object(**self._address(_PROBE), Body=b"")
            client.delete_object(**self._address(_PROBE))

    @contextmanager
    def locked(self, patience: float) -> Iterator[None]:
        for _ in attempts(patience, pause=0.2):
            if self._lease.take():
                break
        with self._lease.kept():
            yield

    def _address(self, name: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + name}


class _Lease:
    """A lock made of conditional writes to one object. It lapses when its holder is killed."""

    def __init__(self, address: dict[str, str]) -> None:
        self._address = address
        self._version = ""
        self._renewing = threading.Lock()

    def take(self) -> bool:
        with suppress(remote.Changed):
            self._put(IfNoneMatch="*")
            return True
        with suppress(remote.Changed, FileNotFoundError):
            with remote.s3() as client:
                held = client.head_object(**self._address)
            # Both times are the server's, so our own clock may be wrong.
            now = parsedate_to_datetime(held["ResponseMetadata"]["HTTPHeaders"]["date"])
            if (now - held["LastModified"]).total_seconds() > LEASE_SECONDS:
                self._put(IfMatch=held["ETag"])
                return True
        return False

    def renew(self) -> None:
        """Fail if the lease was lost. Each change starts so, lest a stalled run harm another."""
        try:
            with self._renewing:
                self._put(IfMatch=self._version)
        except (remote.Changed, FileNotFoundError):
            raise OSError(errno.EBUSY, "This run stalled, and another took the folder") from None

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Renew the lease through uploads of any length, and then give it up."""
        finished = threading.Event()

        def keep() -> None:
            while not finished.wait(_RENEWAL_SECONDS):
                with suppress(OSError):  # the next change reports it
                    self.renew()

        threading.Thread(target=keep, daemon=True).start()
        try:
            yield
        finally:
            finished.set()
            with suppress(OSError), remote.s3() as client:  # or else it lapses
                self.renew()
                client.delete_object(**self._address)

    def _put(self, **condition: str) -> None:
        with remote.s3() as client:
            reply = client.put_object(**self._address, Body=uuid.uuid4().bytes, **condition)
        self._version = reply["ETag"]
