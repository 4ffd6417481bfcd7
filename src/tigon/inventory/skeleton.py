"""A new site: its own inventory and roles, and a link to Tigon's."""

import re
import shutil
from pathlib import Path

from tigon.base.problems import BadInput
from tigon.base.share import share

LINK = ".tigon-share"


def create(folder: Path) -> bool:
    """Whether the site is new. An existing one, such as a fresh clone, only gets its link."""
    config = folder / "ansible.cfg"
    existing = config.is_file() and LINK in config.read_text(errors="replace")
    if not existing and folder.exists() and (folder.is_file() or any(p.name != ".git" for p in folder.iterdir())):
        raise BadInput(f"{folder} is neither empty nor a Tigon site. Name a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / LINK).unlink(missing_ok=True)
    (folder / LINK).symlink_to(share())
    if existing:
        return False
    shutil.copytree(share() / "inventories/lab", folder / "inventory", ignore=shutil.ignore_patterns(".tigon"))
    shutil.copyfile(share() / "site.yml", folder / "site.yml")
    (folder / "playbooks").symlink_to(f"{LINK}/playbooks")
    (folder / "roles").mkdir()
    (folder / ".gitignore").write_text(f"/{LINK}\n")
    settings = (share() / "ansible.cfg").read_text().replace("inventories/lab", "inventory")
    settings = re.sub(r"^(\w+_plugins|library) = \1$", rf"\1 = \1:{LINK}/\1", settings, flags=re.MULTILINE)
    config.write_text(settings.replace("roles_path = roles", f"roles_path = {LINK}/roles:roles"))
    return True
