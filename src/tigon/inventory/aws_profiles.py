"""A key from AWS's own files. The SDK's search for credentials is not used, since it ends at a metadata address."""

import os
from pathlib import Path

from tigon.base.problems import BadInput

from .files import MAX_BYTES
from .text import decode


def key(profile: str) -> dict[str, str] | None:
    path = Path(os.environ.get("AWS_SHARED_CREDENTIALS_FILE") or "~/.aws/credentials").expanduser()
    if not path.is_file():
        return None
    if path.stat().st_size > MAX_BYTES:
        raise BadInput(f"{path} is larger than 1 MiB.")
    try:
        from botocore.configloader import raw_config_parse
        from botocore.exceptions import ConfigParseError
    except ImportError:
        raise BadInput(f"To read {path} takes AWS's SDK. Run: pip install 'tigon[aws]'") from None
    # The SDK takes only a path, and no byte order mark.
    with os.fdopen(os.memfd_create("credentials"), "w", errors="replace") as text:
        print(decode(path.read_bytes()), file=text, flush=True)
        try:
            profiles = raw_config_parse(f"/proc/self/fd/{text.fileno()}")
        except ConfigParseError:
            raise BadInput(f"{path} is not a file of [profiles] with lines like aws_access_key_id = ...") from None
    names = (name for name in profiles if name.strip().lower().removeprefix("profile ") == profile.lower())
    if not (name := min(names, key=lambda name: name != profile, default=None)):
        return None
    values = {option: str(value).strip("\"'") for option, value in profiles[name].items()}
    if values.get("aws_session_token") or not (values.get("aws_access_key_id") and values.get("aws_secret_access_key")):
        raise BadInput(
            f"{path}: [{name}] needs aws_access_key_id and aws_secret_access_key, of a key that does not expire."
        )
    return {"id": values["aws_access_key_id"], "secret": values["aws_secret_access_key"]}
