"""Slurm's rare deadlock between a daemon and its successor, brought about at will in a real slurmd."""

import pytest

NODE = "phys2"
HANG = """#include <stdlib.h>
#include <unistd.h>
static pid_t born;
static void hang(void) { if (getpid() != born && !unlink("/run/hang")) for (;;) pause(); }
__attribute__((constructor)) static void begin(void) { born = getpid(); atexit(hang); }
"""
DROP_IN = "/run/systemd/system/slurmd.service.d/hang.conf"
RESTART = "systemctl daemon-reload; systemctl restart slurmd"


@pytest.fixture(autouse=True)
def able_to_hang(lab):
    lab.host(NODE).check_output("echo %s | sudo cc -shared -fPIC -x c -o /opt/hang.so -", HANG)
    setting = r"[Service]\nEnvironment=LD_PRELOAD=/opt/hang.so\n"
    lab.admin(NODE, f"printf '{setting}' | install -D -m644 /dev/stdin {DROP_IN}; {RESTART}")
    yield
    lab.admin(NODE, f"rm {DROP_IN}; {RESTART}; rm /opt/hang.so")


def daemons(lab):
    return set(lab.admin(NODE, "pgrep -f '^/usr/sbin/slurmd --systemd' || :").split())


def main(lab):
    return lab.admin(NODE, "systemctl show -P MainPID slurmd")


@pytest.mark.parametrize("handovers", [1, 2])
@pytest.mark.parametrize("command", ["/usr/local/libexec/tigon/reload-daemon slurmd", "systemctl restart slurmd"])
def test_a_slurmd_that_hangs_in_handing_over_can_still_start_afresh(lab, site, command, handovers):
    job, former = site.hold(f"-w {NODE}"), main(lab)
    lab.admin(NODE, "touch /run/hang")
    for _ in range(handovers):
        known = daemons(lab)
        lab.admin("mgmt", "scontrol reconfigure")
        lab.eventually(lambda known=known: len(now := daemons(lab)) == 3 and now != known)
        site.release(site.hold(f"-w {NODE}"))
    stale = daemons(lab)
    assert main(lab) == former

    lab.admin(NODE, command)
    lab.eventually(lambda: daemons(lab) == {main(lab)})
    assert main(lab) not in stale
    site.release(job)
