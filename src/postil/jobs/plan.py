"""Listing the files of a run, checking their outputs, and assigning them to workers."""

import heapq
import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from postil.errors import InputError, OutputError
from postil.formats.registry import get_uncompressed_name
from postil.jobs import paths
from postil.utils.atomic_write import OTHER_OUTPUT_HINT
from postil.utils.overwrite import ManifestEntry, PathOrUrl

MAX_LOAD_RATIO = 1.1
"""The limit on one worker's bytes of whole files, relative to the mean."""
MIN_SHARDED_BYTES = 50_000
"""A smaller file is at most about one batch."""


class Job(NamedTuple):
    source: PathOrUrl
    subdirectory: tuple[str, ...]
    """Relative to the input directory, and so also to the output directory."""
    size: int
    source_id: str = ""
    earlier_outputs: Mapping[str, ManifestEntry] = {}
    """The manifest's entries for inputs with this job's `key`, by output name."""

    @property
    def key(self) -> str:
        return self.get_relative_path(self.source.name)

    def get_relative_path(self, name: str) -> str:
        return "/".join([*self.subdirectory, name])


def list_jobs(roots: Sequence[PathOrUrl], output: "PathOrUrl | None") -> list[Job]:
    """Return one job per file, except for an output directory inside an input directory."""
    jobs: dict[str, Job] = {}
    for root in roots:
        for source in paths.list_text_files(root):
            subdirectory = tuple(source.parts[len(root.parts) : -1])
            job = Job(source, subdirectory, paths.get_file_size(source))
            jobs.setdefault(paths.get_canonical_name(source), job)
    if output is not None and paths.is_directory(output):
        output_name = paths.get_canonical_name(output)
        prefixes = output_name + "/", output_name + os.sep
        if not any((paths.get_canonical_name(root) + "/").startswith(prefixes) for root in roots):
            jobs = {name: jobs[name] for name in jobs if not name.startswith(prefixes)} or jobs
    return list(jobs.values())


def check_distinct_outputs(
    jobs: Sequence[Job], directory: PathOrUrl, inspect_output: Callable[[Job], tuple[str, bool]]
) -> None:
    """Raise OutputError if two outputs collide, or one replaces an input other than by patching it.

    `inspect_output` returns a job's output name and whether the output patches the source. It opens
    the file, so it is called only for files whose stems collide.
    """
    name_to_job = {paths.get_canonical_name(job.source): job for job in jobs}
    input_stems = {_get_stem(name) for name in name_to_job}
    groups: dict[str, list[Job]] = defaultdict(list)
    for job in jobs:
        parent = paths.get_canonical_name(directory.joinpath(*job.subdirectory))
        groups[_get_stem(parent + os.sep + job.source.name)].append(job)
    for stem, group in groups.items():
        for job in group if len(group) > 1 or stem in input_stems else ():
            try:
                name, is_patch = ("", True) if paths.is_stream(job.source) else inspect_output(job)
            except InputError:
                continue  # The error recurs, and is reported, when the file is processed.
            target = directory / job.get_relative_path(name)
            other = name_to_job.get(paths.get_canonical_name(target))
            if name and other is not None and not (other is job and is_patch):
                message = f"The output of {job.source} would replace this input, or another output."
                raise OutputError(message, OTHER_OUTPUT_HINT, target)
            name_to_job[paths.get_canonical_name(target)] = job


def _get_stem(name: str) -> str:
    """Return the directory and the part of the file name that every output format keeps."""
    path = Path(name)
    return str(path.parent / get_uncompressed_name(path).name.partition(".")[0])


def partition_jobs(jobs: Sequence[Job], worker_count: int) -> tuple[list[Job], list[Job]]:
    """Return the jobs for single workers, largest first, and those to shard over all workers.

    One process reads and writes a sharded file, which limits its speedup. So a file is sharded only
    if it would otherwise leave workers idle at the end.
    """
    max_load = MAX_LOAD_RATIO * sum(job.size for job in jobs) / worker_count
    loads = [0] * worker_count
    unsharded, sharded = [], []
    for job in sorted(jobs, key=lambda job: -job.size):
        is_small = job.size < MIN_SHARDED_BYTES or loads[0] + job.size <= max_load
        if is_small and not paths.is_stream(job.source):
            heapq.heapreplace(loads, loads[0] + job.size)
            unsharded.append(job)
        else:
            sharded.append(job)
    return unsharded, sharded
