from pathlib import Path

RESEARCHER = "researcher@mgmt"
FILL = """mkdir -p fill; cd fill
for size in 4G 512M 64M 8M 1M 128K 16K 4K; do while fallocate -l $size $(mktemp -p .); do :; done; done 2>/dev/null
while echo byte >$(mktemp -p .); do :; done 2>/dev/null; sync"""
STATE = "/var/lib/slurm/slurmctld"


def read_by_handle(lab, path):
    """From a host that may mount /home."""
    each = "stat -c %i $each; lsattr -dv $each | cut -d' ' -f1"
    numbers = lab.admin("mgmt", f"for each in {path} $(dirname {path}); do {each}; done")
    program = Path(__file__).with_name("nfs_read.py").read_text()
    return lab.host("cpu1").check_output(f"sudo python3 -c %s mgmt home {' '.join(numbers.split())}", program)


def test_a_made_up_file_handle_reaches_nothing_beside_an_export(lab):
    lab.admin("mgmt", "printf within >/home/note; printf beside >/etc/note")
    lab.eventually(lambda: read_by_handle(lab, "/home/note") == "within")  # once the server's grace period is over
    assert read_by_handle(lab, "/etc/note") == "error 70"  # stale


def test_with_the_homes_full_to_the_last_byte_a_job_is_scheduled_and_recorded(lab):
    user = lab.host(RESEARCHER)
    assert lab.admin("mgmt", "findmnt --noheadings --output TARGET --target /home") == "/"
    try:
        user.run(FILL)
        assert "No space left" in user.run("head -c 1 /dev/zero >one-more").stderr
        job = user.check_output("cd /tmp && sbatch --parsable -o /dev/null --wrap true")
        assert lab.ended(RESEARCHER, job) == "COMPLETED"
        # The record is on the disk, and not only in the daemons' memory.
        lab.admin("mgmt", "systemctl restart mariadb slurmdbd slurmctld")
        lab.eventually(lambda: user.run(f"sacct -nPX -j {job} -o state").stdout.strip() == "COMPLETED")
        assert int(user.check_output("cd /tmp && sbatch --parsable -o /dev/null --wrap true")) > int(job)
    finally:
        user.run("rm -rf fill one-more")


def test_the_space_for_the_state_grows_before_it_is_full(lab):
    size = "df --output=size /var/lib/mysql | tail -n1"
    before = int(lab.admin("mgmt", size))
    lab.admin("mgmt", f"fallocate -l {before * 3 // 5}K /var/lib/mysql/grown; systemctl start tigon-reserve")
    lab.admin("mgmt", "rm /var/lib/mysql/grown")
    assert int(lab.admin("mgmt", size)) > before * 1.4


def test_after_a_power_cut_the_state_is_there_and_a_mount_whose_server_was_away_is_tried_again(lab):
    job = lab.submit(RESEARCHER, "--hold -D /tmp -o /dev/null", "true")
    lab.eventually(lambda: lab.admin("mgmt", f"find {STATE}/job_state -newer {STATE}/hash.*/job.{job}"))
    entry = "mgmt:/project /mnt nfs _netdev,retry=0 0 0"
    lab.admin("mgmt", f"echo '/project mgmt(ro,subtree_check)' >/etc/exports; echo '{entry}' >>/etc/fstab")
    lab.admin("mgmt", "systemctl disable nfs-server; sync")
    lab.cut_power()
    lab.tigon("lab", "up")
    try:
        assert lab.admin("mgmt", "findmnt /mnt || :") == ""
        lab.admin("mgmt", "systemctl enable --now nfs-server")
        lab.eventually(lambda: lab.admin("mgmt", "findmnt /mnt || :"))
        lab.eventually(lambda: lab.host(RESEARCHER).run(f"scontrol release {job}").rc == 0)
        assert lab.ended(RESEARCHER, job) == "COMPLETED"
    finally:
        lab.admin("mgmt", "sed -i '\\| /mnt |d' /etc/fstab; umount /mnt || :; : >/etc/exports; exportfs -ra")
