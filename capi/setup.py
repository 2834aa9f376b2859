"""Builds the C library into the package, and puts the Rust workspace into its source archive."""

import re
import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.sdist import sdist
from setuptools_rust import Binding, RustExtension, Strip, build_rust

# A source archive has the workspace in a folder, and a checkout has it all around.
WORKSPACE = Path("rust" if Path("rust").is_dir() else "..")
MANIFEST = WORKSPACE / "capi/Cargo.toml"
LICENCES = ("LICENSE-APACHE", "LICENSE-MIT")
# Cargo wants every target that the manifests name, and the build script reads the manual.
NEEDED = (
    *("Cargo.lock", "Cargo.toml", "README.md", "benches", "build.rs", "docs", "examples", "src"),
    *("CHANGELOG.md", "build", "traces/README.md"),
    *("tests", "capi/Cargo.toml", "capi/build.rs", "capi/src", "capi/tests", *LICENCES),
)


class BuildLibrary(build_rust):
    """The library is no extension module: it has the name by which C programs find it."""

    def get_dylib_ext_path(self, ext: RustExtension, target_fname: str) -> str:
        usual = Path(super().get_dylib_ext_path(ext, target_fname))
        return str(usual.with_name("libcudamem.so.0"))

    def run_for_extension(self, ext: RustExtension) -> None:
        super().run_for_extension(ext)
        library = Path(self.get_dylib_ext_path(ext, ext.name))
        # A wheel has no symbolic links, so a linker script serves `-lcudamem`.
        library.with_name("libcudamem.so").write_text(f"INPUT({library.name})\n")
        for name in LICENCES:
            shutil.copy(WORKSPACE / name, library.parents[1])


class Wheel(bdist_wheel):
    """It uses no part of Python's C interface, so one wheel serves each version."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


class SourceArchive(sdist):
    def make_release_tree(self, base_dir: str, files: list[str]) -> None:
        super().make_release_tree(base_dir, [name for name in files if not name.startswith("..")])
        built = shutil.ignore_patterns("target", "__pycache__")
        for name in NEEDED:
            source, copy = WORKSPACE / name, Path(base_dir, "rust", name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, copy, ignore=built, dirs_exist_ok=True)
            elif not copy.exists():
                shutil.copy(source, copy)


setup(
    version=re.findall(r'^version = "(.*)"', MANIFEST.read_text(), re.MULTILINE)[0],
    rust_extensions=[
        RustExtension(
            "cudamem.lib.libcudamem",
            str(MANIFEST),
            binding=Binding.NoBinding,
            strip=Strip.All,
        )
    ],
    cmdclass={"build_rust": BuildLibrary, "bdist_wheel": Wheel, "sdist": SourceArchive},
)
