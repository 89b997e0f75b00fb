"""A wheel built from the sdist holds everything, and works away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    work = tmp_path_factory.mktemp("packaging")
    source, dist, target = work / "source", work / "dist", work / "target"
    # A copy without build products: a stale egg-info would hide a file missing from the manifest.
    products = shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "*.so", "*.pyd")
    shutil.copytree(ROOT / "src", source / "src", ignore=products)
    for name in ["pyproject.toml", "setup.py", "MANIFEST.in", "README.md", "LICENSE"]:
        shutil.copy(ROOT / name, source)

    quick = os.environ | {"CUTLINE_CFLAGS": "-O0"}
    # By default `build` makes the sdist, then the wheel from that sdist.
    run(sys.executable, "-m", "build", "--outdir", dist, source, cwd=work, env=quick)
    (wheel,) = dist.glob("*.whl")
    run(
        sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--target", target, wheel
    )
    return target


@pytest.fixture
def elsewhere(installed, tmp_path):
    return {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(installed)}}


def test_the_installed_copy_is_the_one_imported(installed, elsewhere):
    location = run(sys.executable, "-c", "import cutline; print(cutline.__file__)", **elsewhere)

    assert Path(location.strip()).is_relative_to(installed)


def test_the_wheel_carries_its_types_and_licence(installed):
    assert (installed / "cutline" / "py.typed").exists()
    assert list(installed.glob("cutline-*.dist-info/licenses/LICENSE"))


def test_the_command_runs_outside_the_checkout(installed, elsewhere, tmp_path):
    (tmp_path / "rows.csv").write_text("y,s\n0,0.1\n1,0.4\n0,0.6\n1,0.8\n")
    arguments = ["evaluate", "rows.csv", "--truth", "y", "--score", "s", "--json"]

    result = json.loads(run(installed / "bin" / "cutline", *arguments, **elsewhere))

    assert result["models"]["s"]["metrics"]["roc_auc"]["value"] == 0.75


def test_every_metric_runs_without_scikit_learn(elsewhere):
    code = """
import sys
sys.modules["sklearn"] = None  # makes importing it fail
from cutline import metrics
names = [name for name in metrics.__all__ if name.islower()]
for name in names:
    options = {"beta": 2} if name == "fbeta_score" else {}
    getattr(metrics, name)([0, 0, 1, 1], [0, 1, 1, 1], **options)
print(len(names))
"""
    assert run(sys.executable, "-c", code, **elsewhere).strip() == "26"
