"""What systemd and Slurm's epilog run: `vm-service NAME`."""

import sys

from tigon.base.errors import Failed

from . import audit, depot, lender, outbound, saver, templates
from .cluster import network
from .service import accepted

_ON_A_SOCKET = {"templates": templates, "audit": audit, "lender": lender, "network": network, "saver": saver}


def main(name: str, *words: str) -> None:
    match name:
        case _ if name in _ON_A_SOCKET:
            accepted().serve(_ON_A_SOCKET[name].serve)
        case "depot":
            depot.serve(accepted().connection)
        case "outbound":
            outbound.load()
        case "passt":
            sys.exit(outbound.carry())
        case "prepare-host":
            lender.prepare_host()
        case "after-job":
            lender.after_job(int(words[0]))
        case _:
            raise Failed(f"There is no service {name}.")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (Failed, OSError) as error:
        sys.exit(str(error))
