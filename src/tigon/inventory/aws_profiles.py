"""The keys in `~/.aws/credentials`. The SDK's own search is not used, since it ends at a metadata address."""

import configparser
import os
from pathlib import Path

from tigon.site.problems import BadInput

from .files import decode

_LARGEST = 2**20


def key(profile: str) -> dict[str, str] | None:
    path = Path(os.environ.get("AWS_SHARED_CREDENTIALS_FILE") or "~/.aws/credentials").expanduser()
    if not path.is_file():
        return None
    if path.stat().st_size > _LARGEST:
        raise BadInput(f"{path} is larger than 1 MiB.")
    parser = configparser.RawConfigParser(strict=False, default_section="")
    try:
        parser.read_string(decode(path.read_bytes()))
    except (configparser.Error, UnicodeError):  # whose words would show a line of the file
        raise BadInput(f"{path} is not a file of [profiles] with lines like aws_access_key_id = ...") from None
    names = (name for name in parser.sections() if name.strip().lower().removeprefix("profile ") == profile.lower())
    if not (name := min(names, key=lambda name: name != profile, default=None)):
        return None
    values = {option: value.strip().strip("\"'") for option, value in parser.items(name)}
    if values.get("aws_session_token") or not (values.get("aws_access_key_id") and values.get("aws_secret_access_key")):
        raise BadInput(
            f"{path}: [{name}] needs aws_access_key_id and aws_secret_access_key, of a key that does not expire."
        )
    return {"id": values["aws_access_key_id"], "secret": values["aws_secret_access_key"]}
