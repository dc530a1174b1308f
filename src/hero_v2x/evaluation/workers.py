"""Spreading work over this machine's cores, or over a Dask cluster."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from hero_v2x import __version__
from hero_v2x.errors import HeroError, InputError
from hero_v2x.stored import Stored

Outcome = TypeVar("Outcome")
Task = tuple[Any, Callable[[Any], Outcome]]
"""Large data that other tasks may share, and what to do with it."""

_CONNECT_SECONDS = 15


class Workers(Stored):
    """Where runs happen. Results are the same wherever they do."""

    workers: Annotated[int, Field(ge=1)] | None = None
    """Processes on this machine. By default one a core, or none for work that would end before they start."""
    cluster: Annotated[str, Field(min_length=1)] | None = None
    """The address of a Dask scheduler to run on, such as tcp://HOST:8786."""

    @model_validator(mode="after")
    def _check_choice(self) -> Self:
        if self.workers and self.cluster:
            raise ValueError("give workers or a cluster, not both")
        return self

    def spread(self, tasks: Sequence[Task[Outcome]]) -> Iterator[Outcome]:
        """Each task's outcome, in order. Shared data is sent once, and a task's error is raised here."""
        distinct = {id(shared): shared for shared, _ in tasks}
        # As bytes, because mapped or received arrays may be read-only, for which Numba would compile anew.
        packed = {key: np.frombuffer(pickle.dumps(shared), np.uint8) for key, shared in distinct.items()}
        work = [(id(shared), function) for shared, function in tasks]
        if self.cluster:
            return _on_cluster(self.cluster, packed, work)
        return _on_cores(self.workers, packed, work)


def _perform(packed: NDArray[np.uint8], function: Callable[[Any], Outcome]) -> Outcome:
    return function(pickle.loads(packed.data))


def _on_cores(count: int | None, packed: dict[int, Any], work: Sequence[Task[Outcome]]) -> Iterator[Outcome]:
    from joblib import Parallel, cpu_count, delayed, parallel_config
    from joblib.externals.loky import BrokenProcessPool

    with parallel_config("loky", inner_max_num_threads=1):
        parallel = Parallel(min(count or cpu_count(), len(work)), return_as="generator")
    try:
        yield from parallel(delayed(_perform)(packed[key], function) for key, function in work)
    except BrokenProcessPool as error:
        raise HeroError("a worker process died, perhaps for lack of memory; try fewer (--workers)") from error


def _on_cluster(address: str, packed: dict[int, Any], work: Sequence[Task[Outcome]]) -> Iterator[Outcome]:
    from distributed import Client, KilledWorker
    from distributed.client import FutureCancelledError

    connect: Callable[..., Any] = Client
    with ExitStack() as stack:
        try:
            client = stack.enter_context(connect(address, timeout=_CONNECT_SECONDS, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
        _check_versions(client, address)
        sent = dict(zip(packed, client.scatter([*packed.values()], broadcast=True, hash=False), strict=True))
        futures = client.map(
            _perform, [sent[key] for key, _ in work], [function for _, function in work], pure=False
        )
        try:
            for future in futures:
                yield future.result()
        except (KilledWorker, FutureCancelledError) as error:
            raise HeroError(f"the cluster at {address} lost a run: {error}") from error


def _check_versions(client: Any, address: str) -> None:
    """Another version could give other results, and say nothing."""
    found = client.get_versions(packages=["hero_v2x"])
    if not found["workers"]:
        raise InputError(f"the Dask cluster at {address} has no workers")
    for name, machine in {"the scheduler": found["scheduler"], **found["workers"]}.items():
        if (version := machine["packages"]["hero_v2x"]) != __version__:
            raise InputError(f"{name} needs hero-v2x {__version__}, and has {version or 'none'}")
