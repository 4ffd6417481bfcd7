def test_jobs_are_requeued_only_when_asked_and_a_dead_host_is_reported_until_it_is_forgotten(lab, site):
    job = site.hold("-w rc2")
    site.power_off("rc3")
    site.place("rc2", None)
    site.place("rc3", None)
    output = site.resize(tigon_evict="requeue", tigon_drain_seconds=120)
    assert "rc3 has left, but does not answer" in output
    assert set(site.nodes()) == {"phys1", "phys2", "rc1"}
    site.release(job)
    assert site.user.check_output(f"sacct -nPXD -j {job} -o state").split() == ["REQUEUED", "COMPLETED"]
    assert "rc3 has left" not in site.resize(tigon_forget="rc3")
