import re

import pytest
from playwright.sync_api import expect

ENTER = """([job, token]) => new Promise((done) => {
  const socket = new WebSocket(`wss://${location.host}/jobs/${job}/socket`);
  let said = "";
  socket.binaryType = "arraybuffer";
  socket.onopen = () => socket.send(token);
  socket.onmessage = (event) => (said += new TextDecoder().decode(event.data));
  socket.onclose = () => done(said);
})"""


def ask_for(portal, page, **fields):
    portal.press(page, page.get_by_role("link", name="New VM or cluster"))
    for name, value in fields.items():
        field = page.locator(f"form.fields [name={name}]")
        field.select_option(value) if name in ("service", "partition") else field.fill(value)
    portal.picture(page, "new")
    with page.expect_navigation():
        portal.press(page, page.get_by_role("button", name="Ask for it"))
    return page.url.rpartition("/")[2]


def stage(page):
    return page.locator(".stages [aria-current]")


def type_in_terminal(portal, page, command, answer):
    portal.press(page, page.get_by_role("link", name="Open a terminal"))
    expect(page.locator(".xterm-rows")).to_contain_text(re.compile(r"researcher@\S+\$"))
    page.keyboard.type(f"{command}\n")
    expect(page.locator(".xterm-rows")).to_contain_text(answer)
    portal.picture(page, "terminal")


@pytest.mark.quick
def test_a_user_asks_for_a_vm_types_in_it_saves_it_ends_it_and_sees_the_usage(lab, portal):
    blocker = lab.submit("researcher@login1", "-p physical -N2 --exclusive", "sleep 3600")
    page = portal.visit("researcher")
    job = ask_for(portal, page, name="analysis", hours="1")
    expect(stage(page)).to_have_text("Queued")
    lab.admin("mgmt", f"scancel {blocker}")
    expect(stage(page)).to_have_text("Ready")
    assert lab.admin("mgmt", f"squeue -h -j {job} -o '%u %j %l'") == "researcher analysis 1:00:00"
    portal.picture(page, "job")

    type_in_terminal(portal, page, "echo $((6 * 7)) $(sudo id -un) é $(hostname)", f"42 root é vm-{job}-")
    page.set_viewport_size({"width": 1180, "height": 900})
    rows = lab.eventually(lambda: (count := page.locator(".xterm-rows > div").count()) > 30 and count)
    page.keyboard.type(f"until [ $(tput lines) = {rows} ]; do sleep 1; done; echo re''sized\n")
    expect(page.locator(".xterm-rows")).to_contain_text("resized")
    page.set_viewport_size({"width": 1180, "height": 720})
    page.keyboard.press("Control+]")
    expect(page.get_by_role("link", name="Back to the job")).to_be_focused()
    page.keyboard.press("Enter")
    lab.eventually(lambda: not lab.admin("login1", "pgrep -u researcher -x ssh || :"))

    for name, role, words in (("no name", "alert", "is no name for an image"), (f"kept{job}", "status", "Saved as")):
        portal.press(page, page.get_by_text("Save…"))
        page.keyboard.press("Tab")
        page.keyboard.type(f"{name}\n")
        expect(page.get_by_role(role)).to_contain_text(words)
    assert f"kept{job}" in lab.host("researcher@login1").check_output("tigon vm images").split()

    portal.press(page, page.get_by_text("End…"))
    portal.press(page, page.get_by_role("button", name="End it now"))
    expect(stage(page)).to_have_text("Ended")
    assert lab.ended("researcher@login1", job) == "CANCELLED by 2001"

    portal.press(page, page.get_by_role("link", name="Usage"))
    page.wait_for_url("**/usage")
    listed = lab.admin("mgmt", "sacct -nPX -u researcher -S now-29days -o cputimeraw,elapsedraw,constraints")
    jobs = [line.split("|") for line in listed.splitlines()]
    due = [sum(int(row[0]) for row in jobs), sum(int(row[1]) for row in jobs if row[2])]
    shown = [float(text) * 3600 for text in page.locator("figcaption b").all_inner_texts()]
    assert shown == pytest.approx(due, abs=2)
    assert 0 < shown[1] <= shown[0]
    assert page.locator(".vm_hours rect").evaluate_all("all => Math.max(...all.map(e => e.getBBox().height))") > 20
    portal.picture(page, "usage")


@pytest.mark.after("services")
def test_a_cluster_is_asked_for_and_a_second_user_can_neither_see_nor_enter_it(lab, portal):
    page, name = portal.visit("researcher"), "<script>alert(1)</script>"
    job = ask_for(portal, page, name=name, vms="2", service="mpi")
    expect(stage(page)).to_have_text("Ready")
    expect(page.get_by_role("heading", level=1)).to_contain_text(name)
    type_in_terminal(portal, page, "mpirun hostname | sort | xargs", "head node1")

    other = portal.visit("student")
    expect(other.locator("#jobs")).to_contain_text("You have no job")
    token = other.locator("[name=csrf]").input_value()
    assert other.evaluate(ENTER, [job, token]) == "You have no such job.\r\n"
    for verb in ("end", "save"):
        sent = other.request.post(
            f"/jobs/{job}/{verb}", form={"csrf": token, "name": "x"}, headers={"Origin": portal.url}
        )
        assert "You have no such job" in sent.text()
    assert [other.goto(f"/jobs/{job}{rest}").status for rest in ("", "/terminal")] == [404, 404]
    assert page.evaluate(ENTER, [job, token]) == ""

    lab.submit("researcher@login1", "-J relax-lattice -p physical -c2 -t 8:00:00", "sleep 3600")
    lab.submit("researcher@login1", "-J sweep -N2", "true")
    page.goto("/")
    expect(page.locator("#jobs tr", has_text=name)).to_contain_text(re.compile(r"2 VMs\s+Running"))
    expect(page.locator("#jobs tr", has_text="relax-lattice")).to_contain_text("Running")
    assert page.locator("#partitions tr", has_text="physical").locator(".number").all_inner_texts() == [
        "0",
        "0",
        "2",
        "0",
    ]
    portal.picture(page, "overview")


@pytest.mark.quick
def test_a_request_that_slurm_refuses_comes_back_with_the_reason_and_what_was_typed(lab, portal):
    page = portal.visit("researcher")
    ask_for(portal, page, name="huge", cpus="64")
    expect(page.get_by_role("alert")).to_contain_text("no hypervisor there can hold the job")
    expect(page.locator("[name=name]")).to_have_value("huge")


@pytest.mark.parametrize("user", ["root", "former", "nobody-here"])
def test_root_and_an_expired_account_cannot_log_in(portal, user):
    expect(portal.visit(user).get_by_role("alert")).to_contain_text("do not fit")


def test_the_server_has_no_rights_and_a_login_ends_with_its_processes(lab, portal):
    lab.admin("login1", "systemctl restart tigon-portal; until ss -Hltn sport = :443 | grep -q .; do sleep 0.2; done")

    server = int(lab.admin("login1", "systemctl show --value --property=UID tigon-portal"))
    assert server > 60000

    def running():
        return sorted(map(int, lab.admin("login1", "ps -o uid= -p $(pgrep -d, -f '/run [t]igon.portal')").split()))

    page = portal.visit("student")
    lab.eventually(lambda: running() == [0, 2002, server])  # root's is the authenticator
    assert not lab.host("student@login1").run("test -w /run/tigon-portal/gate").succeeded
    cookies = page.context.cookies()
    portal.press(page, page.get_by_role("button", name="Log out"))
    lab.eventually(lambda: running() == [server])
    page.context.add_cookies(cookies)
    page.goto("/")
    assert page.url.endswith("/login")
    assert portal.password not in lab.admin("login1", "journalctl")


def test_after_too_many_failures_even_the_right_password_is_refused(lab, portal):
    lab.spoil()
    for _ in range(3):
        expect(portal.visit("student", "wrong").get_by_role("alert")).to_contain_text("do not fit")
    expect(portal.visit("student").get_by_role("alert")).to_contain_text("Too many failed attempts")
    expect(portal.visit("researcher").get_by_role("heading", name="Your jobs")).to_be_visible()
