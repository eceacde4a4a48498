"""The C extension, which pyproject.toml can declare only as an experiment. Without it all runs in Python."""

from glob import glob
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class BuildWhatCanBe(build_ext):
    def build_extensions(self) -> None:
        """A strict editable install would otherwise fail on linking to what could not be built."""
        super().build_extensions()
        self.extensions = [own for own in self.extensions if Path(self.get_ext_fullpath(own.name)).exists()]


setup(
    cmdclass={"build_ext": BuildWhatCanBe},
    ext_modules=[
        Extension(
            "afterdelete.connectors.fast_path._kernels",
            sources=sorted(glob("connectors/fast_path/*.c")),
            depends=glob("connectors/fast_path/*.h"),
            extra_compile_args=["-std=c11", "-O3", "-fvisibility=hidden"],
            py_limited_api=True,
            optional=True,
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
