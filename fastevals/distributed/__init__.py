"""The same work as on one machine, as tasks on a Dask cluster."""

from fastevals.errors import import_extra

import_extra("distributed", "dask")

from fastevals.distributed.connection import connect  # noqa: E402

__all__ = ["connect"]
