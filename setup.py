"""Declares the compiled kernels; everything else is in pyproject.toml."""

import os
import sys

from Cython.Build import cythonize
from setuptools import Extension, setup

# No -march: a wheel must run on any CPU. No fused multiply-add: sums must not depend on it either.
flags = [] if sys.platform == "win32" else ["-O3", "-g0", "-ffp-contract=off"]
# A test of the packaging has no use for fast code, and would wait a minute for it.
flags += os.environ.get("CUTLINE_CFLAGS", "").split()
kernels = Extension("*", ["src/cutline/_kernels/*.pyx"], extra_compile_args=flags)

setup(
    ext_modules=cythonize(
        [kernels],
        build_dir="build",
        compiler_directives={"boundscheck": False, "wraparound": False, "cdivision": True},
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
