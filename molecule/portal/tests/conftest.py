import secrets
import shutil
import socket
import subprocess

import pytest
from labs.states import step
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=300_000)


class Portal:
    def __init__(self, lab, browser, url):
        self.lab, self.browser, self.url, self.password = lab, browser, url, secrets.token_urlsafe()
        self.faults, self.asked = [], set()
        names = ("researcher", "student", "former", "root")
        subprocess.run(
            ["ssh", "-F", lab.ssh_config, "login1", "sudo chpasswd && sudo usermod --expiredate 2 former"],
            input="".join(f"{name}:{self.password}\n" for name in names), text=True, check=True,
        )  # fmt: skip

    def visit(self, user, password=None):
        """By the keyboard alone."""
        page = self.browser.new_page(
            base_url=self.url, ignore_https_errors=True, viewport={"width": 1180, "height": 720}
        )
        page.set_default_timeout(300_000)
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("dialog", lambda dialog: (self.faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: self.asked.add(request.url))
        page.goto("/")
        expect(page.get_by_label("User name")).to_be_focused()
        page.keyboard.type(user)
        page.keyboard.press("Tab")
        page.keyboard.type(password or self.password)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        return page

    def post(self, page, path, **form):
        """As a form of the page that is open would, however old that page is."""
        token = page.locator("[name=csrf]").first.input_value()
        return page.request.post(path, form={"csrf": token, **form}, headers={"Origin": self.url})

    def press(self, page, target):
        """Tab must lead to it."""
        expect(target).to_be_visible()
        for _ in range(60):
            if target.evaluate("each => each === document.activeElement"):
                page.keyboard.press("Enter")
                return
            page.keyboard.press("Tab")
        pytest.fail(f"The keyboard does not reach {target}.")

    def picture(self, page, name):
        page.screenshot(path=self.lab.scenario / f".screenshots/{name}.png")


@step
def portal_template(lab):
    lab.host("researcher@login1").check_output("srun --vm-image=debian13 true")


@step
def services(lab):
    with lab.editing() as values:
        values["cluster_images"] = {"debian13": {"services": ["mpi", "spark"]}}  # as the scenario virtual_cluster has
    lab.playbook("site.yml")
    lab.host("researcher@login1").check_output("tigon vm cluster create --wait --nodes 2 -- true")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        local = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=local)


@pytest.fixture
def portal(lab, browser):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    forward = ["ssh", "-F", lab.ssh_config, "-oControlPath=none", f"-L127.0.0.1:{port}:login1:443", "mgmt"]
    # Through the controller, so that the login node's firewall is passed too.
    with subprocess.Popen([*forward, "echo; cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as tunnel:
        assert tunnel.stdout.readline()
        yield (portal := Portal(lab, browser, f"https://127.0.0.1:{port}"))
        for context in browser.contexts:
            context.close()
        tunnel.terminate()
    lab.admin("login1", "usermod --password '*' root")
    assert portal.faults == []
    assert [url for url in portal.asked if not url.startswith(portal.url)] == []
