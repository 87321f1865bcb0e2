"""Packs the PyTorch backend as a wheel, and prints its path: pack_wheel.py VERSION PACKAGE NOTICES DESTINATION."""

import base64
import hashlib
import platform
import sys
import zipfile
from pathlib import Path

# Py_LIMITED_API in pcomm/torch/native.cc names the same release.
TAG = f"cp310-abi3-linux_{platform.machine()}"

METADATA = """\
Metadata-Version: 2.1
Name: pcomm-torch
Version: {version}
Summary: The backend "pcomm" of torch.distributed, for CPU tensors
Requires-Python: >=3.10
Requires-Dist: torch>=2.14
"""
WHEEL = f"""\
Wheel-Version: 1.0
Generator: pcomm
Root-Is-Purelib: false
Tag: {TAG}
"""
ENTRY_POINTS = """\
[torch.distributed.backends]
pcomm = pcomm_torch._backend:register
"""


def files_in(folder: Path, prefix: str) -> dict[str, bytes]:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {f"{prefix}/{path.relative_to(folder)}": path.read_bytes() for path in paths}


def record_of(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def main(version: str, package: Path, notices: Path, destination: Path) -> None:
    stem = f"{package.name}-{version}"
    info = f"{stem}.dist-info"
    files = files_in(package, package.name) | files_in(notices, f"{info}/licenses")
    files[f"{info}/METADATA"] = METADATA.format(version=version).encode()
    files[f"{info}/WHEEL"] = WHEEL.encode()
    files[f"{info}/entry_points.txt"] = ENTRY_POINTS.encode()
    files[f"{info}/RECORD"] = ("".join(record_of(*file) for file in files.items()) + f"{info}/RECORD,,\n").encode()

    wheel = destination / f"{stem}-{TAG}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    print(wheel)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), Path(sys.argv[4]))
