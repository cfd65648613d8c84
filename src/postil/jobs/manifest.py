"""Resuming a run from the manifest of its output directory."""

import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from postil.errors import warn
from postil.jobs.config import JobConfig
from postil.jobs.paths import stage_output
from postil.jobs.plan import Job
from postil.utils.overwrite import ManifestEntry, OutputDirectory, PathOrUrl, compute_digest

_SAVE_INTERVAL_FACTOR = 20
"""The interval between saves, as a multiple of the duration of the last one."""


class Manifest(OutputDirectory):
    def __init__(self, directory: PathOrUrl, config: JobConfig) -> None:
        super().__init__(directory, config.protected_paths, config.force)
        self.config_digest = config.compute_digest()
        self._due_time = 0.0
        self._key_to_entries: dict[str, dict[str, ManifestEntry]] = defaultdict(dict)
        for name, entry in self.entries.items():
            self._key_to_entries[entry.input_key][name] = entry

    def is_tagged_output(self, job: Job) -> bool:
        """Return whether the job's file is the tagged output of another file."""
        entry = self.entries.get(job.key)
        return bool(entry and entry.config_digest and entry.input_key != job.key)

    def attach_entries(self, job: Job) -> Job:
        """Return `job` with what a worker needs to tell which outputs it may replace."""
        source_id = self.identify_source(job.source)
        return job._replace(source_id=source_id, earlier_outputs=self._key_to_entries[job.key])

    def find_finished_output(self, job: Job) -> "PathOrUrl | None":
        """Return the job's output, unless it is missing or the input or the config has changed."""
        for name, entry in self._key_to_entries[job.key].items():
            if not self.config_digest or entry.config_digest != self.config_digest:
                continue
            output, input_digest = (
                self.directory / name,
                compute_input_digest(job, entry.dependencies),
            )
            if not input_digest or input_digest != entry.input_digest:
                continue
            if (digest := compute_digest(output)) == entry.output_digest:
                return output
            if digest and not self._force:
                warn(f"{output}: This was changed after tagging, so it is kept. --force redoes it.")
                return output
        return None

    def save_if_due(self) -> None:
        if not self._is_saved and (start_time := time.monotonic()) > self._due_time:
            self.save()
            self._due_time = start_time + _SAVE_INTERVAL_FACTOR * (time.monotonic() - start_time)

    def _stage(self, target: PathOrUrl) -> AbstractContextManager[Path]:
        return stage_output(target)


def compute_input_digest(job: Job, dependencies: Iterable[str]) -> str | None:
    """Return a digest of the job's input and its DTD files, or None if the input is unreadable."""
    digests = (compute_digest(job.source.parent / name) or "missing" for name in dependencies)
    return (digest := compute_digest(job.source)) and "+".join([digest, *digests])
