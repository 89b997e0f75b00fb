"""The cores and the memory that this process may use.

psutil knows nothing of cgroups, and joblib and Dask miss the limits of nested ones, such as those
of Slurm and systemd. So they are read here.
"""

import math
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_PROCESS = Path("/proc/self")
# A mount's part of the hierarchy, its folder, its version's mark and its options.
_MOUNT = re.compile(r"^\S+ \S+ \S+ (\S+) (\S+) .* - cgroup(2?) \S+ (\S+)$", re.MULTILINE)


def cores() -> int:
    if sys.platform == "win32":
        import psutil

        return len(psutil.Process().cpu_affinity())
    pinned = getattr(os, "sched_getaffinity", None)
    allowed = len(pinned(0)) if pinned else os.cpu_count() or 1
    return math.ceil(min([allowed, *_cpu_quotas()]))


def memory() -> int:
    """In bytes: the least of the machine's, its containers' and its own limits."""
    import psutil

    limits: list[int] = [psutil.virtual_memory().total, *_memory_limits()]
    if sys.platform != "win32":
        from resource import RLIMIT_AS, RLIMIT_DATA, getrlimit

        limits += [getrlimit(kind)[0] for kind in (RLIMIT_AS, RLIMIT_DATA)]
    return min(limit for limit in limits if limit > 0)


@cache
def _cpu_quotas() -> list[float]:
    pairs = _settings("cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"], "cpu.max")
    return [quota / period for quota, period in pairs if quota > 0]


@cache
def _memory_limits() -> list[int]:
    return [limit for (limit,) in _settings("memory", ["memory.limit_in_bytes"], "memory.max")]


def _settings(controller: str, v1: list[str], v2: str) -> Iterator[list[int]]:
    """The numbers in these files, for each cgroup that has them. "max" stands for no limit."""
    for folder in _cgroups(controller):
        for names in (v1, [v2]):
            with suppress(OSError, ValueError):
                yield [int(word) for name in names for word in (folder / name).read_text().split()]


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of those around it, whose limits all hold."""
    try:
        groups = os.fsdecode((_PROCESS / "cgroup").read_bytes())
        mounts = os.fsdecode((_PROCESS / "mountinfo").read_bytes())
    except OSError:
        return
    # Version 2 has one hierarchy, which lists no controllers.
    lines = (line.split(":", 2) for line in groups.splitlines())
    paths = {name: Path(path) for _, names, path in lines for name in names.split(",")}
    for root, folder, v2, options in _MOUNT.findall(mounts):
        own = paths.get("" if v2 else controller)
        if own and (v2 or controller in options.split(",")):
            # A container may see only its own part of the hierarchy.
            inner = own.relative_to(root) if own.is_relative_to(root) else Path()
            yield from (folder / path for path in (inner, *inner.parents))
