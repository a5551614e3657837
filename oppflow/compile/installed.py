"""What the compiler finds for itself: its toolkit, op-info and the tiling library."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from glob import glob
from pathlib import Path

import msgspec

from oppflow.compile.model import KernelJob
from oppflow.core.outputs import digest
from oppflow.core.package import BUILT_IN, TBE_ROOT

_VERSION_FILES = ("version.info", "compiler/version.info")
_VERSION_TIMEOUT_SECONDS = 60
_OP_INFO_NAME = re.compile(r"aic-(\w+)-ops-info")
_SECTION = re.compile(rb"^\[([^\]\n]+)\]", re.MULTILINE)
_OP_INFO_IN_BUILD = ("config/aic-*.ini", "autogen/aic-*.ini", "autogen/*/aic-*.ini")
_IN_PACKAGE = (TBE_ROOT, f"{BUILT_IN}/{TBE_ROOT}", f"op_impl/{BUILT_IN}/ai_core/tbe")


def version_files(job: KernelJob) -> list[str]:
    """Where the toolkit's `version.info` may be."""
    homes = [*map(str, Path(job.compiler).resolve().parents[:4])]
    homes += _folders(job, "ASCEND_HOME_PATH")
    return [f"{home}/{name}" for home in homes for name in _VERSION_FILES]


def find_bisheng(job: KernelJob) -> str | None:
    """The C++ compiler, as adapters find it."""
    return shutil.which(
        job.environ.get("BISHENG_REAL_PATH", "bisheng"), path=job.environ.get("PATH", "")
    )


def version_of(program: str, environ: dict[str, str]) -> str:
    try:
        done = subprocess.run(
            [program, "--version"],
            env=environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_VERSION_TIMEOUT_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return file_digest(program)
    return os.fsdecode(done.stdout + done.stderr)


def file_digest(path: str) -> str:
    return digest(Path(path).read_bytes()).hex()


def op_info_files(job: KernelJob, chip: str) -> list[str]:
    """The op-info files of the build folder and of the packages in use, for the chip's SoC."""
    paths = _matching(map(str, Path(job.adapter).parents[1:4]), _OP_INFO_IN_BUILD)
    paths += _matching(_packages(job), ["config/*/aic-*.json"])
    named = {path: _OP_INFO_NAME.match(os.path.basename(path)) for path in paths}
    socs = {path: match[1] for path, match in named.items() if match}
    # A chip's name begins with its SoC's, as "Ascend910B1" does. If none fits, all count.
    soc = max(filter(chip.lower().startswith, socs.values()), key=len, default=None)
    return [path for path in socs if soc in (None, socs[path])]


def op_info_sections(path: str) -> dict[str, str]:
    """A digest of each op's section. A damaged file has one digest, under the key ""."""
    data = Path(path).read_bytes()
    if path.endswith(".json"):
        try:
            members = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
        except (msgspec.DecodeError, UnicodeDecodeError):
            return {"": digest(data).hex()}
        return {op: digest(bytes(text)).hex() for op, text in members.items()}
    sections: dict[str, str] = {}
    _, *pieces = _SECTION.split(data)
    for op, text in zip(map(os.fsdecode, pieces[::2]), pieces[1::2], strict=True):
        sections[op] = sections.get(op, "") + digest(text.strip()).hex()
    return sections


def tiling_libraries(job: KernelJob) -> list[str]:
    return _matching(_packages(job), ["op_tiling/*.so", "op_tiling/lib/*/*/*.so"])


def _packages(job: KernelJob) -> list[str]:
    roots = [*_folders(job, "ASCEND_CUSTOM_OPP_PATH"), *_folders(job, "ASCEND_OPP_PATH")]
    return list(filter(os.path.isdir, (f"{root}/{at}" for root in roots for at in _IN_PACKAGE)))


def _folders(job: KernelJob, variable: str) -> list[str]:
    folders = job.environ.get(variable, "").split(os.pathsep)
    return [os.path.join(job.cwd, folder) for folder in folders if folder]


def _matching(folders: Iterable[str], patterns: Iterable[str]) -> list[str]:
    return [
        f"{folder}/{path}"
        for folder in folders
        for pattern in patterns
        for path in sorted(glob(pattern, root_dir=folder))
    ]
