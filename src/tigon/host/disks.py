"""What the first bytes of a disk image say. QEMU is always told the format, so that it never guesses one."""

import os
import stat
import struct
from typing import NamedTuple

_OTHERS = {
    b"KDMV": "a VMDK disk",
    b"# Disk DescriptorFile": "a VMDK disk",
    b"vhdxfile": "a VHDX disk",
    b"conectix": "a VHD disk",
    b"<<< ": "a VirtualBox disk",
    b"QED\0": "a QED disk",
}
_PACKED = {b"\x1f\x8b": "gzip", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd", b"BZh": "bzip2", b"PK\3\4": "zip"}
_EXTERNAL_DATA = 1 << 2


class Header(NamedTuple):
    format: str
    size: int  # as the guest sees it


def header(descriptor: int, overlay: bool = False) -> Header:
    """ValueError unless the file is a whole disk. One that names another file could show that file to a guest."""
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode):
        raise ValueError("it is not a file")
    start = os.pread(descriptor, 512, 0)
    if start.startswith(b"QFI\xfb") and len(start) == 512:
        version, backing, size, encrypted = struct.unpack_from(">IQ8xQI", start, 4)
        if (backing and not overlay) or (version > 2 and struct.unpack_from(">Q", start, 72)[0] & _EXTERNAL_DATA):
            raise ValueError("it stands on another file. Make it whole with: qemu-img convert -O qcow2 OLD NEW")
        if encrypted:
            raise ValueError("it is encrypted")
        return Header("qcow2", size)
    if other := next((name for magic, name in _OTHERS.items() if start.startswith(magic)), None):
        raise ValueError(f"it is {other}. Convert it with: qemu-img convert -O qcow2 OLD NEW")
    if packer := next((name for magic, name in _PACKED.items() if start.startswith(magic)), None):
        raise ValueError(f"it is packed with {packer}. Unpack it first.")
    if start[510:] != b"\x55\xaa":
        raise ValueError("it is neither qcow2 nor a raw disk with a partition table")
    return Header("raw", status.st_size)
