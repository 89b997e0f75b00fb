"""The limits on cores and memory, under made-up cgroups."""

import os
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest
from helpers import refused

from cutline._columns.limits import check_memory
from cutline._kernels import machine, threads

MB = 10**6
linux = pytest.mark.skipif(sys.platform != "linux", reason="cgroups are Linux's")


@pytest.fixture(autouse=True)
def _eight_cores_and_a_gigabyte(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=1000 * MB))
    monkeypatch.setattr(machine, "_PROCESS", tmp_path)
    for name in ("CUTLINE_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    forget()
    yield
    forget()


def forget():
    machine._cpu_quotas.cache_clear()
    machine._memory_limits.cache_clear()


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")


@linux
@pytest.mark.parametrize(
    ("own", "limits", "cores", "megabytes"),
    [
        ("/", {}, 8, 1000),
        ("/", {".": (2, 500)}, 2, 500),
        ("/", {".": (64, 5000)}, 8, 1000),
        ("/job/step", {"job/step": (1.5, 300)}, 2, 300),
        ("/job/step", {"job": (0.1, 200), "job/step": None}, 1, 200),
        ("/job/step", {".": (3, 900), "job": (4, 400), "job/step": (5, 700)}, 3, 400),
        ("/job", {"job": None, "job/step": (1, 100), "other": (1, 100)}, 8, 1000),
        ("/a:b.scope", {"a:b.scope": (2, 500)}, 2, 500),
    ],
    ids=["none", "container", "loose", "own", "parent", "least", "others", "colon"],
)
@pytest.mark.parametrize("root", ["/", "/docker/abc"])
@pytest.mark.parametrize("version", [1, 2])
def test_the_least_limit_around_the_process_holds(
    tmp_path, version, root, own, limits, cores, megabytes
):
    path = root.rstrip("/") + own
    mounts = ["20 1 8:1 / / rw - ext4 /dev/sda1 rw"]
    mounts.append(f"21 20 0:3 {root} {tmp_path}/v2 rw shared:4 - cgroup2 cgroup2 rw")
    groups = [f"0::{path}"]
    if version == 1:
        groups = [f"3:memory:{path}", f"2:cpu,cpuacct:{path}", "1:cpuset:/other", "0::/"]
        for names in ("cpuset", "cpu,cpuacct", "memory"):
            mounts.append(f"22 20 0:4 {root} {tmp_path}/{names} rw - cgroup cgroup rw,{names}")
    write(tmp_path, {"cgroup": "\n".join(groups), "mountinfo": "\n".join(mounts)})
    for group, limit in limits.items():
        quota, size = (round(limit[0] * 50_000), limit[1] * MB) if limit else (None, None)
        if version == 1:
            cpu = {"cpu.cfs_quota_us": quota or -1, "cpu.cfs_period_us": 50_000}
            write(tmp_path / "cpu,cpuacct" / group, cpu)
            write(tmp_path / "memory" / group, {"memory.limit_in_bytes": size or 2**63 - 4096})
        else:
            files = {"cpu.max": f"{quota or 'max'} 50000", "memory.max": size or "max"}
            write(tmp_path / "v2" / group, files)

    assert threads.workers() == cores
    check_memory(megabytes * MB, "This", "Keep less.")
    with refused(f"there is only {megabytes / 1000} GB"):
        check_memory(megabytes * MB + 1, "This", "Keep less.")


def test_windows_has_its_affinity_and_its_memory(monkeypatch):
    monkeypatch.setattr(machine, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setitem(sys.modules, "resource", None)
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: [0, 2, 5], raising=False)

    assert threads.workers() == 3
    assert machine.memory() == 1000 * MB


def test_macos_has_neither_affinity_nor_cgroups(monkeypatch):
    monkeypatch.setattr(machine, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.delattr(os, "sched_getaffinity")
    monkeypatch.setattr(os, "cpu_count", lambda: 6)

    assert threads.workers() == 6


@linux
def test_a_small_file_does_not_load_psutil(tmp_path):
    (tmp_path / "rows.csv").write_text("y,s\n" + "0,0.2\n1,0.7\n1,0.1\n0,0.3\n" * 250)
    code = """
import sys, cutline
cutline.evaluate("rows.csv", truth="y", scores="s")
assert "psutil" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
