import gzip

import pytest
from labs.recap import assert_unchanged

from tigon.inventory import backup_files

pytestmark = pytest.mark.after("two_controllers")

RESEARCHER = "researcher@login1"
HISTORY = "sacct -anPXD -S now-1day -o jobid,jobname,user,state,start,end"


def test_only_the_active_controller_takes_a_backup_and_it_has_the_database_of_another_host(lab, site, tmp_path):
    assert lab.ended(RESEARCHER, lab.submit(RESEARCHER, "-J noted -o /dev/null", "true")) == "COMPLETED"
    active, standby = sorted(["mgmt", "mgmt2"], key=site.is_active, reverse=True)
    for host in (standby, active):
        lab.admin(host, "rm -rf /var/backups/tigon; systemctl start tigon-backup")
    assert not lab.host(standby).file("/var/backups/tigon").exists
    name = lab.admin(active, "ls /var/backups/tigon/lab")
    (tmp_path / name).write_bytes(lab.host("store").file(f"/var/backups/tigon/lab/{name}").content)
    backup_files.read(tmp_path / name, "lab", tmp_path, [lab.inventory / ".tigon/_lab/key"], None)
    assert b"'noted'" in gzip.decompress((tmp_path / "accounting.sql.gz").read_bytes())


@pytest.fixture
def backup(lab, site, tmp_path_factory):
    """Taken while one job runs and another waits."""
    lab.spoil()
    site.user.check_output("sbatch --wait -o /dev/null --mem=10M --array=1-110 --wrap true")
    lab.eventually(lambda: site.slurm(HISTORY).count("COMPLETED") >= 110)
    site.hold("-w phys1")
    waiting = lab.submit(RESEARCHER, "--hold -D /tmp -o /dev/null", "echo from the backup > ~/restored")
    history = [line for line in site.slurm(HISTORY).splitlines() if "RUNNING" not in line and "PENDING" not in line]
    lab.playbook("playbooks/backup.yml", tigon_backup_folder=str(folder := tmp_path_factory.mktemp("backups")))
    (path,) = folder.iterdir()
    return path, waiting, history


def restore(lab, path, **options):
    return " ".join(
        lab.playbook("playbooks/restore.yml", tigon_backup=str(path), tigon_image_disk=False, **options).split()
    )


def test_a_damaged_backup_is_refused_and_a_whole_one_overwrites_nothing_unasked(lab, site, backup, tmp_path):
    assert backup[0].stat().st_mode & 0o077 == 0
    data = bytearray(backup[0].read_bytes())
    data[len(data) // 2] ^= 1
    (damaged := tmp_path / "damaged.tar.age").write_bytes(data)
    later = lab.submit(RESEARCHER, "--hold", "true")
    assert "is damaged: age cannot decrypt it" in restore(lab, damaged, status=2, tigon_overwrite="lab")
    assert "add -e tigon_overwrite=lab" in restore(lab, backup[0], status=2)
    assert site.state(later) == "PENDING"

    restore(lab, backup[0], tigon_overwrite="lab")
    queued = site.slurm("squeue -h -o %i").split()
    assert (backup[1] in queued, later in queued) == (True, False)


def test_controllers_that_have_lost_their_share_are_restored_and_give_no_id_twice(lab, site, backup):
    array = lab.submit(RESEARCHER, "--hold -o /dev/null --array=1-4", "true")
    lab.submit(RESEARCHER, "--hold", "true")
    site.slurm(f"scontrol release {array}")
    lab.eventually(lambda: site.slurm(f"sacct -anX -j {array} -o state").split() == ["COMPLETED"] * 4)
    highest = max(map(int, site.slurm("sacct -anXD -S now-1day -o jobidraw").split()))
    for host in ("mgmt2", "mgmt"):
        lab.admin(host, "systemctl stop slurmctld")
    lab.admin("store", "until rm -r /var/lib/tigon-state/*; do :; done")
    assert "run playbooks/restore.yml" in " ".join(lab.playbook("site.yml", status=2).split())
    restore(lab, backup[0])
    assert site.state(backup[1]) == "PENDING"
    assert int(site.user.check_output("srun -p cloud printenv SLURM_JOB_ID")) > highest


def test_after_a_restore_onto_empty_hosts_sacct_has_every_earlier_job(lab, site, backup):
    path, waiting, history = backup
    secrets = lab.inventory / ".tigon/_lab/lab/secrets.json"
    before = secrets.read_text()
    lab.tigon("lab", "down")
    lab.tigon("lab", "up")
    assert not secrets.exists()
    restore(lab, path)
    assert secrets.read_text() == before
    assert len(history) > 100
    assert set(history) <= set(site.slurm(HISTORY).splitlines())
    site.slurm(f"scontrol release {waiting}")
    assert lab.ended(RESEARCHER, waiting) == "COMPLETED"
    assert site.user.check_output("cat restored") == "from the backup"
    assert int(site.user.check_output("srun -p cloud printenv SLURM_JOB_ID")) > int(waiting)
    assert_unchanged(lab.playbook("site.yml", tigon_image_disk=False))
