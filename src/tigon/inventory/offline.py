"""Loads an inventory outside a playbook, as `ansible-playbook` would."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tigon.base.problems import BadInput
from tigon.base.share import share

from .source import Source

# What ansible.cfg sets for a run. Ansible reads these when it is first imported.
_SETTINGS = {
    "ANSIBLE_DUPLICATE_YAML_DICT_KEY": "error",
    "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "true",
    "ANSIBLE_INVENTORY_IGNORE_REGEX": r"^files$,\.md$",
    "ANSIBLE_TRANSFORM_INVALID_GROUP_CHARS": "ignore",
    "ANSIBLE_INVENTORY_ENABLED": "script,auto,yaml,tigon_ini,toml",
}


def sources(given: Sequence[str]) -> list[str]:
    """The inventories given, or else the one that ansible.cfg names."""
    os.environ.update(_SETTINGS)
    from ansible import constants

    if given:
        return list(given)
    if constants.DEFAULT_HOST_LIST == ["/etc/ansible/hosts"] and not Path("/etc/ansible/hosts").exists():
        raise BadInput("No inventory: name one with -i, or work in a site's folder. `tigon init DIR` makes one.")
    return list(constants.DEFAULT_HOST_LIST)


def folder(given: Sequence[str]) -> Path:
    """The first inventory's folder, without reading it."""
    first = Path(sources(given)[0]).resolve()
    return first if first.is_dir() or not (first.exists() or first.suffix) else first.parent


def roles_path() -> list[str]:
    from ansible import constants

    return list(constants.DEFAULT_ROLES_PATH)


def load(given: Sequence[str], vault_password_file: Path | None = None) -> Source:
    paths = sources(given)
    from ansible.errors import AnsibleError
    from ansible.inventory.manager import InventoryManager
    from ansible.parsing.dataloader import DataLoader
    from ansible.plugins.loader import filter_loader, init_plugin_loader, inventory_loader
    from ansible.utils.collection_loader import AnsibleCollectionConfig
    from ansible.utils.display import Display
    from ansible.vars.manager import VariableManager

    from .read import read

    for path in paths:
        if not Path(path).exists():
            raise BadInput(f"There is no inventory at {path}.")
    if not AnsibleCollectionConfig.collection_finder:
        init_plugin_loader()
    filter_loader.add_directory(str(share() / "filter_plugins"))
    inventory_loader.add_directory(str(share() / "inventory_plugins"))
    loader, failures = DataLoader(), []
    # Each inventory plugin says why it failed, and the last one's reason is the one that matters.
    Display().error_as_warning = lambda msg, exception: failures.append(exception)
    try:
        _unlock(loader, vault_password_file)
        inventory = InventoryManager(loader, [str(Path(path).resolve()) for path in paths])
        return read(VariableManager(loader, inventory))
    except AnsibleError as error:
        raise BadInput(f"The inventory cannot be read. {_explain(failures[-1] if failures else error)}") from None


def _unlock(loader: Any, password_file: Path | None) -> None:
    from ansible import constants
    from ansible.parsing.vault import VaultSecretsContext, get_file_vault_secret

    files = [identity.rpartition("@")[::2] for identity in constants.DEFAULT_VAULT_IDENTITY_LIST]
    files += [("", str(file)) for file in (password_file, constants.DEFAULT_VAULT_PASSWORD_FILE) if file]
    secrets = []
    for label, file in files:
        secret = get_file_vault_secret(filename=file, vault_id=label or None, loader=loader)
        secret.load()
        secrets.append((label or constants.DEFAULT_VAULT_IDENTITY, secret))
    loader.set_vault_secrets(secrets)
    if not VaultSecretsContext.current(optional=True):
        VaultSecretsContext.initialize(VaultSecretsContext([]))
    VaultSecretsContext.current().secrets[:] = secrets


def _explain(error: BaseException) -> str:
    """The cause and its place. Ansible would also quote the lines around it, which may hold a secret."""
    text, place = str(error).splitlines()[0], ""
    cause: BaseException | None = error
    while cause:
        if getattr(origin := getattr(cause, "obj", None), "path", None):
            place = f" ({origin})"
        cause = cause.__cause__ or cause.__context__
    hint = " Give --vault-password-file." if re.search("no vault secrets", text, re.IGNORECASE) else ""
    return text + place + hint
