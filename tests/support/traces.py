"""The large traces in TW_TEST_DATA."""

import pathlib
import subprocess

# By thread, as libipt counts them.
INSTRUCTIONS = {
    "gzip": [1353275126],
    "xz": [538522, 562389009, 275696023],
    "sqlite": [1897534341],
    "cc1": [1421788464],
    "python-start": [30538487],
    "ls": [360418],
}


def unpack(source: pathlib.Path, name: str, folder: pathlib.Path) -> pathlib.Path:
    """Returns the trace's path. `folder` becomes its sysroot."""
    path = folder / f"{name}.perf.data"
    if not (folder / "usr").exists():
        subprocess.run(["tar", "-I", "zstd --long=27", "-xf", source / "sysroot.tar.zst", "-C",
                        folder], check=True)
    if not path.exists():
        subprocess.run(["zstd", "-qd", "--long=27", source / f"{path.name}.zst", "-o", path],
                       check=True)
    return path
