"""An executor whose workers belong to a `dask.distributed` cluster."""

import logging
import os
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import distributed
from distributed.utils import silence_logging_cmgr

from postil.errors import PostilError
from postil.jobs.config import JobConfig
from postil.jobs.executor import JobExecutor, ProgressEvent
from postil.jobs.plan import Job
from postil.jobs.worker import FileResult, RunAbortedError, Worker
from postil.utils.gc_tuning import reduce_gc_frequency
from postil.utils.overwrite import PathOrUrl

_VERSION_HINT = "Install the same postil, with its cluster extra, on the scheduler and all workers."


class DaskExecutor(JobExecutor):
    def __init__(self, config: JobConfig, address: str) -> None:
        self._name = f"postil-{os.urandom(8).hex()}"
        self._events: deque[ProgressEvent] = deque()
        try:
            client: Any = distributed.Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            message = f"No Dask scheduler answers at {address} ({error})."
            hint = "Start one with `dask scheduler`, and give the address that it prints."
            raise RunAbortedError(message, hint) from error
        self._client = client
        try:
            client.register_plugin(_WorkerPlugin(config), self._name)
        except Exception as error:  # Unpickling on a worker may raise anything.
            self.close()
            message = f"The cluster's workers cannot load the job: {error!r}."
            raise RunAbortedError(message, _VERSION_HINT) from error
        client.subscribe_topic(self._name, lambda event: self._events.append(event[1]))
        self._executor = client.get_executor(pure=False)
        if not client.nthreads():
            logging.getLogger("postil").info("%s: waiting for a first worker", address)
            client.wait_for_workers(1)
        super().__init__(sum(client.nthreads().values()) or 1, config.thread_count)

    def submit_file(self, index: int, job: Job, directory: PathOrUrl) -> Future[FileResult]:
        """Make the paths absolute, since each worker has its own working directory."""
        job = job._replace(source=job.source.absolute())
        return super().submit_file(index, job, directory.absolute())

    def submit(self, task: Callable[..., Any], *arguments: Any) -> Future[Any]:
        # Dask would search unbound arguments for futures, element by element.
        call = partial(_run_task, self._name, task, arguments)
        future: Future[Any] = self._executor.submit(call, key=f"postil-{os.urandom(16).hex()}")
        return future

    def get_result(self, future: Future[Any]) -> Any:
        try:
            return future.result()
        except distributed.KilledWorker as error:
            message = "Several workers died while processing this input."
            raise PostilError(message, "Give the workers more memory.") from error
        except (CancelledError, OSError) as error:
            hint = "Run the command again. Finished files are kept."
            raise RunAbortedError("The connection to the scheduler is lost.", hint) from error

    def drain_events(self) -> Iterator[ProgressEvent]:
        while self._events:
            yield self._events.popleft()

    def close(self) -> None:
        if self._client.status == "running":
            with suppress(OSError, ValueError):
                self._client.unregister_worker_plugin(self._name)
        # Without its scheduler, the client would log the traceback of its attempt to reconnect.
        with silence_logging_cmgr(logging.CRITICAL):
            self._client.close()


class _WorkerPlugin(distributed.WorkerPlugin):
    """The config with its model and lexicon, which the scheduler sends once to each worker."""

    def __init__(self, config: JobConfig) -> None:
        paths = config.tagging.get_files() if config.tagging else {}
        self._files = {key: (path.name, path.read_bytes()) for key, path in paths.items()}
        self._config = config
        self.version = version("postil")
        self.is_closed = False

    def setup(self, worker: Any) -> None:
        self._directory = tempfile.TemporaryDirectory(prefix="postil-", dir=worker.local_directory)
        paths: dict[str, Any] = {}
        for key, (name, data) in self._files.items():
            paths[key] = Path(self._directory.name, f"{key}-{name}")
            paths[key].write_bytes(data)
        self._files.clear()
        tagging = self._config.tagging and replace(self._config.tagging, **paths)
        self.worker = Worker(replace(self._config, tagging=tagging))
        self.has_same_version = self.version == version("postil")

    def teardown(self, worker: Any) -> None:
        self.is_closed = True
        self._directory.cleanup()


def _run_task(plugin_name: str, task: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    dask_worker: Any = distributed.get_worker()
    plugin: _WorkerPlugin = dask_worker.plugins[plugin_name]
    if not plugin.has_same_version:
        raise RunAbortedError(f"A worker does not have postil {plugin.version}.", _VERSION_HINT)

    def send_event(event: ProgressEvent) -> None:
        if plugin.is_closed:
            raise RunAbortedError("The run was stopped.")
        dask_worker.log_event(plugin_name, event)

    with reduce_gc_frequency():
        return task(plugin.worker, send_event, *arguments)
