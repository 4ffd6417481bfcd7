import json


def test_jobs_are_requeued_only_when_asked_and_a_dead_host_is_reported_until_it_is_forgotten(lab, site):
    job = site.hold("-w rc4")
    lab.admin("rc5", "systemd-run --on-active=1 --timer-property=AccuracySec=1 systemctl poweroff")
    lab.eventually(lambda: not json.loads(lab.tigon("lab", "status", "--json"))["hosts"]["rc5"]["running"])
    site.place("rc4", None)
    site.place("rc5", None)
    output = site.resize(tigon_evict="requeue", tigon_drain_seconds=120)
    assert "rc5 has left, but does not answer" in output
    assert set(site.nodes()) == {"phys1", "phys2", "rc1", "rc2", "rc3"}
    site.release(job)
    assert site.user.check_output(f"sacct -nPXD -j {job} -o state").split() == ["REQUEUED", "COMPLETED"]
    assert "rc5 has left" not in site.resize(tigon_forget="rc5")
    lab.tigon("lab", "up")
