"""Compiles the kernels. Everything else about the package is in pyproject.toml."""

import os
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

KERNELS = Path("fasttree/kernels")
JOBS = min(os.cpu_count() or 1, 8)
# One wheel serves Python 3.11 and later, but a free-threaded Python has no stable ABI.
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")
# Bounds checks, AddressSanitizer, UBSan and a second look at every split, for ci/sanitize.
CHECKED = os.environ.get("FASTTREE_CHECKED") == "1"
SANITIZERS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]


class BuildKernels(build_ext):
    """Sets flags by compiler. No fused multiply-add or fast math: results must not depend on the CPU."""

    def build_extensions(self) -> None:
        # A module that calls nothing in libc must still name it, or auditwheel cannot tell its platform.
        link = ["-Wl,--no-as-needed"] if sys.platform == "linux" else []
        if self.compiler.compiler_type == "msvc":
            flags = ["/O2", "/fp:precise"]
        elif CHECKED:
            flags, link = ["-O1", "-g1", "-DCHECKED=1", "-ffp-contract=off", *SANITIZERS], SANITIZERS
        else:
            flags = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
        if self.compiler.compiler_type != "msvc":
            flags.append("-fno-strict-aliasing")  # buffers are reused for items of other types
        for extension in self.extensions:
            extension.extra_compile_args = flags
            extension.extra_link_args = link
        self.parallel = self.parallel or (None if sys.platform == "win32" else JOBS)
        super().build_extensions()


extensions = [
    Extension(
        ".".join(path.with_suffix("").parts),
        [path.as_posix()],
        include_dirs=[(KERNELS / "base").as_posix()],
        define_macros=[("Py_LIMITED_API", "0x030B0000")] if STABLE_ABI else [],
        py_limited_api=STABLE_ABI,
        depends=[header.as_posix() for header in KERNELS.rglob("*.h")],
    )
    for path in sorted(KERNELS.rglob("*.pyx"))
]

if __name__ == "__main__":
    setup(
        options={"bdist_wheel": {"py_limited_api": "cp311"}} if STABLE_ABI else {},
        cmdclass={"build_ext": BuildKernels},
        ext_modules=cythonize(
            extensions,
            build_dir="build/checked" if CHECKED else "build/c",
            nthreads=JOBS if sys.platform == "linux" else 0,
            compiler_directives={
                "language_level": 3,
                "boundscheck": CHECKED,
                "wraparound": False,
                "cdivision": True,
                "cpow": True,
                "auto_pickle": False,
                "binding": False,
                "embedsignature": True,  # so that the stubs can be checked against the modules
                "embedsignature.format": "clinic",
            },
        ),
    )
