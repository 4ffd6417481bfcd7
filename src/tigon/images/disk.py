"""A qcow2 that boots by BIOS or UEFI, made from a root tree without a loop device."""

import struct
from pathlib import Path

from tigon.base.programs import run

from .chroot import inside

TOOLS = {"sfdisk": "fdisk", "mke2fs": "e2fsprogs", "mcopy": "mtools", "qemu-img": "qemu-utils"}

_MIB, _SECTOR = 1024**2, 512
_CORE_AT, _EFI_AT, _ROOT_AT = 1, 2, 66  # MiB
_SPARE = 4096  # MiB, until cloud-init grows the partition to the real disk
_MODULES = ["part_gpt", "ext2", "search", "normal", "configfile", "linux", "gzio", "serial"]


def write(root: Path, qcow2: Path, work: Path) -> None:
    for platform, driver in (("i386-pc", "biosdisk"), ("x86_64-efi", "efi_gop")):
        options = [f"--format={platform}", "--prefix=/boot/grub", "--config=/boot/grub/early.cfg"]
        run(inside(root, ["grub-mkimage", *options, f"--output=/{platform}", *_MODULES, driver]))
        (root / platform).rename(work / platform)

    raw, size = work / "disk.raw", int(run(["du", "-sm", root]).split()[0]) + _SPARE
    with raw.open("wb") as disk:
        disk.truncate((_ROOT_AT + size + 1) * _MIB)
    table = f"""label: gpt
        start={_CORE_AT}MiB, size={_EFI_AT - _CORE_AT}MiB, type=21686148-6449-6E6F-744E-656564454649
        start={_EFI_AT}MiB, size={_ROOT_AT - _EFI_AT}MiB, type=uefi
        start={_ROOT_AT}MiB, size={size}MiB, type=linux
    """
    run(["sfdisk", "--quiet", "--no-tell-kernel", raw], stdin=table)
    run(
        [
            "mke2fs",
            "-qF",
            "-t",
            "ext4",
            "-L",
            "tigon-root",
            "-E",
            f"offset={_ROOT_AT * _MIB}",
            "-d",
            root,
            raw,
            f"{size}M",
        ]
    )
    efi = f"{raw}@@{_EFI_AT * _MIB}"
    run(["mformat", "-i", efi, "-F", "-T", str((_ROOT_AT - _EFI_AT) * _MIB // _SECTOR), "::"])
    run(["mmd", "-i", efi, "::EFI", "::EFI/BOOT"])
    run(["mcopy", "-i", efi, work / "x86_64-efi", "::EFI/BOOT/BOOTX64.EFI"])
    _embed_bios_loader(raw, (root / "usr/lib/grub/i386-pc/boot.img").read_bytes(), (work / "i386-pc").read_bytes())
    run(["qemu-img", "convert", "-f", "raw", "-O", "qcow2", raw, qcow2])


def _embed_bios_loader(raw: Path, boot_sector: bytes, core_image: bytes) -> None:
    """What grub-install does to a real disk: each stage is told the sector where the next begins."""
    boot, core, sector = bytearray(boot_sector[:440]), bytearray(core_image), _CORE_AT * _MIB // _SECTOR
    struct.pack_into("<Q", boot, 0x5C, sector)
    struct.pack_into("<Q", core, 0x1F4, sector + 1)
    with raw.open("r+b") as disk:
        disk.write(boot)
        disk.seek(_CORE_AT * _MIB)
        disk.write(core)
