import json
import re

import pytest

from tigon.clouds.protocol import State


@pytest.mark.parametrize("seller", ["aws", "gce"], indirect=True)
def test_a_job_on_the_real_image_finds_no_token_and_copies_100_mb_over_a_narrow_link(lab, seller):
    job, (_, truth) = seller.hold(), seller.instance()
    (token,) = re.findall(r"'token': '([\w-]+)'", truth.get("user_data") or truth["attributes"]["user-data"])
    assert seller.inside(job, f"grep -rlsF -e {token} /etc /run /var/lib/cloud /var/log /var/tmp /tmp || true") == ""
    port = {"aws": 6824, "gce": 6825}[seller.kind]
    assert "refused" in seller.inside(job, f"exec 2>&1; (: </dev/tcp/10.213.0.1/{port}); true")
    as_root = f"ssh -i /etc/tigon/secrets/admin_key -oStrictHostKeyChecking=no root@{truth['address']}"
    assert "/var/lib/cloud/" in lab.admin("mgmt", f"{as_root} grep -rlsF -e {token} /var/lib/cloud /run/cloud-init")

    shown = seller.inside(
        job, "hostname; cat /sys/class/net/e*/mtu; ip route; systemctl show -P ConditionResult tigon-deadline.timer"
    )
    assert (shown.split()[:2], shown.split()[-1], "default" in shown) == ([seller.node, "1400"], "yes", False)
    assert "OnBootUSec=10min " in seller.inside(job, "systemctl show -P TimersMonotonic tigon-deadline.timer")
    fetch = (
        "exec 3<>/dev/tcp/mgmt/8000; echo -e 'GET /large HTTP/1.0\\r\\n\\r' >&3; timeout 600 tail -c 100M <&3 | cksum"
    )
    assert seller.inside(job, fetch) == seller.user.check_output("cksum <large")


@pytest.mark.parametrize(("seller", "notice"), [("aws", "button"), ("gce", "evict")], indirect=["seller"])
def test_the_power_button_requeues_the_job_with_its_signal_before_the_guest_stops(lab, seller, notice):
    job, (name, _) = seller.hold(), seller.instance()
    seller.call(f"{notice}/{name}")
    lab.eventually(lambda: seller.call("truth")["instances"][name]["ended"])
    assert seller.told(f"term-{job}")
    lab.eventually(lambda: seller.user.check_output(f"squeue -hj {job} -O RestartCnt:") == "1")
    # Only the node itself gives this reason.
    assert seller.user.check_output(f"squeue -hj {job} -O admin_comment:") == f"cloud: {seller.node} was evicted"


@pytest.mark.parametrize("seller", ["gce"], indirect=True)
def test_the_check_starts_a_node_runs_a_job_deletes_it_and_says_what_it_cost(lab, seller):
    lab.admin("mgmt", "scontrol update nodename=gce001 state=power_down_force || true")
    lab.eventually(lambda: lab.nodes()["gce001"] == "IDLE+CLOUD+POWERED_DOWN")
    steps = {
        step["name"]: step for step in json.loads(lab.tigon("cloud", "check", "google", "--launch", "--json"))["steps"]
    }
    assert list(steps)[-5:] == ["asked for", "joined", "job", "deleted", "cost"]
    *_, truth = seller.call("truth")["instances"].values()
    assert steps["cost"]["usd"] == pytest.approx((0.03 + 2 / 730) * (truth["ended"] - truth["began"]) / 3600, rel=0.2)
    assert seller.call("truth")["faults"] == []


def test_a_server_whose_user_data_never_runs_powers_itself_off(lab, mute):
    cloud, made = mute
    lab.eventually(lambda: cloud.server(made).state is State.STOPPED, 1200)
    assert 100 <= cloud.server(made).ended - cloud.server(made).began < 400  # the lab shortens its ten minutes
