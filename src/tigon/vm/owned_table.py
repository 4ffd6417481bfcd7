"""nftables tables that last exactly as long as this process. `nft flush ruleset` leaves them alone."""

import ctypes
import os

from tigon.base.errors import Failed


def hold(name: str, chains: str) -> None:
    """Such a table belongs to the netlink socket that made it. The `nft` command would close that, so this does not."""
    library = ctypes.CDLL("libnftables.so.1")
    library.nft_ctx_new.restype, library.nft_ctx_get_error_buffer.restype = ctypes.c_void_p, ctypes.c_char_p
    context = ctypes.c_void_p(library.nft_ctx_new(0))
    library.nft_ctx_buffer_error(context)
    table = f"table inet {name}-{os.getpid()} {{\nflags owner\n{chains}}}\n"
    if library.nft_run_cmd_from_buffer(context, table.encode()):
        why = library.nft_ctx_get_error_buffer(context).decode(errors="replace")
        raise Failed(f"nftables refused the table {name}: {why}")
