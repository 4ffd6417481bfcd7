"""The private folders in an inventory's `.tigon/`. Every Ansible command imports this, so it needs no schema."""

from pathlib import Path

from tigon.base.files import write


def lab_folder(inventory_folder: Path) -> Path:
    return inventory_folder / ".tigon" / "_lab"  # no cluster's name begins with _


def servers_folder(inventory_folder: Path, in_lab: bool) -> Path:
    """What SSH needs to reach the hosts that are servers."""
    return (lab_folder(inventory_folder) if in_lab else inventory_folder / ".tigon") / "_servers"


def private_folder(path: Path) -> None:
    """Makes a folder under `.tigon`, which git passes over wherever the inventory is kept."""
    for folder in [*reversed(path.parents), path]:
        if ".tigon" in folder.parts and not folder.is_dir():
            folder.mkdir(mode=0o700)
            if folder.name == ".tigon":
                (folder / ".gitignore").write_text("*\n!*/\n!hosts.json\n!clouds.json\n!images.json\n_lab/\n")


def write_private(path: Path, text: str) -> None:
    """Whole or not at all, and for its owner's eyes only."""
    private_folder(path.parent)
    write(path, text)
