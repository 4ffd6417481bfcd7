"""What systemd, libvirt and a server's job run."""

import sys

from tigon.base.errors import Failed

from ..service import accepted
from . import booking, hook, placeholder, settings


def main(name: str, *words: str) -> None:
    match name:
        case "booking":
            accepted().serve(booking.serve)
        case "keep":
            placeholder.keep(words[0])
        case "hook":
            hook.hook(words[0], words[1], sys.stdin.read())
        case "zone":
            from . import zone  # the SDK takes seconds to load

            zone.join(settings.load())
        case _:
            raise Failed(f"There is no command {name}.")


try:
    main(*sys.argv[1:])
except (Failed, OSError) as error:
    sys.exit(str(error))
