import json
import shlex
import urllib.request
import uuid

import pytest

from tigon.clouds.kinds import connect, open_catalogue
from tigon.clouds.protocol import Order, Purchase, State

USER = "researcher@mgmt"
CLOUDS = {"aws": "amazon", "gce": "google"}


class Seller:
    """One of the lab's clouds behind the cluster's back. Its kind is the name of its pool and its partition too."""

    def __init__(self, lab, kind):
        self.lab, self.kind, self.node, self.user = lab, kind, f"{kind}001", lab.host(USER)
        self.settings = lab.cloud_settings(CLOUDS[kind])
        self.token = json.loads((lab.inventory / ".tigon/_lab/clouds.secret").read_text())["token"]

    def call(self, path, **body):
        headers = {"Authorization": self.token, "Content-Type": "application/json"}
        place = f"{self.settings['credentials']['endpoint']}/lab/{path}"
        request = urllib.request.Request(place, json.dumps(body).encode(), headers)
        return json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request))

    def instance(self):
        """The name of the node's, and the truth about it."""
        (server,) = connect(self.settings).servers()
        name = server.id.rpartition("/")[2]
        return name, self.call("truth")["instances"][name]

    def hold(self):
        """A job that tells the controller's web server when it begins and when it is signalled."""
        tell = 'tell() { echo -e "GET /$1-$SLURM_JOB_ID\\r\\n\\r" >/dev/tcp/mgmt/8000; }'
        script = f"{tell}; trap 'tell term; exit 1' TERM; tell began; while sleep 1; do :; done"
        job = self.user.check_output(
            f"sbatch --parsable -p {self.kind} -o /dev/null --wrap %s", f"exec bash -c {shlex.quote(script)}"
        )
        self.lab.eventually(lambda: self.told(f"began-{job}"), 1500)
        return job

    def told(self, what):
        return self.user.run(f"grep -w 'GET /{what}' web.log").succeeded

    def inside(self, job, script):
        return self.user.check_output(f"srun -Q --overlap --jobid={job} bash -c %s", script)


@pytest.fixture
def mute(lab):
    """An instance with no user data, of no cluster."""
    settings = lab.cloud_settings("google") | {"owner": "tigon.none.google"}
    image, placing = next(iter(open_catalogue(settings).images())), open_catalogue(settings).survey([])["placing"]
    cloud = connect(settings | {"placing": placing})
    made = cloud.create(
        Order("mute", uuid.uuid4().hex, "", image, "", (), Purchase("e2-standard-2", min(placing), False))
    )
    lab.eventually(lambda: cloud.server(made).state is State.RUNNING)
    yield cloud, made
    cloud.delete(made)


@pytest.fixture
def seller(lab, request):
    start = "setsid -f python3 -um http.server 8000 -b 0.0.0.0 >web.log 2>&1 </dev/null"
    lab.host(USER).check_output(f"test -e large || {{ head -c 100M /dev/urandom >large; {start}; }}")
    return Seller(lab, request.param)
