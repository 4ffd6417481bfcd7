"""The modules for OpenStack. They run on the control host, which has the credentials."""

from abc import abstractmethod
from typing import Any, ClassVar

from ansible.utils.display import Display

from tigon.base.errors import Failed
from tigon.clouds.openstack import flavours, images, network, quota, removal, servers
from tigon.clouds.openstack.api import Api
from tigon.clouds.openstack.changes import Job
from tigon.clouds.protocol import CloudError
from tigon.inventory.clouds_yaml import entry
from tigon.inventory.read import plain

from . import clouds, run
from .action import Action, Result, shown_diff

_TEXT, _NUMBER, _FLAG = {"type": "str"}, {"type": "int"}, {"type": "bool", "default": False}
_NEEDED = {"required": True}


def _several(**options: Any) -> dict[str, Any]:
    return {"type": "list", "elements": "dict", "options": options, "default": []}


def _api(cloud: str, admin: bool = False) -> Api:
    """The inventory's cloud of that name, or outside a planned run the entry in clouds.yaml."""
    if reached := clouds.access(cloud):
        seconds = run.source().cluster.site.clouds[cloud].answer_time
        return Api((admin and reached.admin) or reached.credentials, seconds)
    if not (credentials := entry(cloud)):
        raise Failed(f'clouds.yaml has no entry "{cloud}".')
    return Api(credentials, 60)


def job_for(cloud: str, owner: str, check: bool) -> Job:
    return Job(_api(cloud), owner, check)


class _Module(Action):
    _requires_connection = False
    options: ClassVar[dict[str, Any]]

    def act(self) -> Result:
        given = plain(
            self.validate_argument_spec({"cloud": _TEXT | _NEEDED, "owner": _TEXT | _NEEDED, **self.options})[1]
        )
        job = job_for(given["cloud"], given["owner"], self._task.check_mode)
        try:
            result = self.reconcile(job, given) or {}
        except CloudError as error:
            result = {"failed": True, "msg": "\n".join([f"The cloud {given['cloud']}: {error}", *job.notes])}
        for note in () if result.get("failed") else job.notes:
            Display().warning(note)
        return {"changed": bool(job.changes), "changes": job.changes, "diff": shown_diff([], job.changes), **result}

    @abstractmethod
    def reconcile(self, job: Job, given: Result) -> Result | None: ...


class Quota(_Module):
    options: ClassVar = {
        key: _several(**dict.fromkeys(("vcpus", "ram_mib", "count"), _NUMBER | _NEEDED))
        for key in ("always", "elastic")
    }

    def reconcile(self, job: Job, given: Result) -> None:
        quota.check(job, given["always"], given["elastic"])


class Network(_Module):
    options: ClassVar = {
        "name": _TEXT,
        "subnet": _TEXT,
        "external": _TEXT,
        "dns_servers": {"type": "list", "elements": "str", "default": []},
        "only_add": _FLAG,
        "groups": _several(name=_TEXT | _NEEDED, rules=_several(source=_TEXT | _NEEDED, port=_NUMBER)),
    }

    def reconcile(self, job: Job, given: Result) -> None:
        if given["name"]:
            network.ensure(job, given["name"], given["subnet"], given["external"], given["dns_servers"])
        network.ensure_groups(job, given["groups"], given["only_add"])


class Flavours(_Module):
    _SIZES: ClassVar = dict.fromkeys(("vcpus", "ram_mib", "disk_gib"), _NUMBER | _NEEDED)
    options: ClassVar = {
        "flavours": _several(name=_TEXT | _NEEDED, extra_specs={"type": "dict", "default": {}}, **_SIZES),
        "admin": _TEXT,
        "prune": _FLAG,
    }

    def reconcile(self, job: Job, given: Result) -> Result:
        admin = _api(given["admin"] or given["cloud"], admin=True)
        for flavour in given["flavours"]:
            flavour["extra_specs"] = {key: str(value) for key, value in flavour["extra_specs"].items()}
        flavours.ensure(job, admin, given["flavours"], given["prune"])
        if hosts := flavours.overcommitted(admin):
            job.notes.append(f"These hosts of {given['cloud']} have an allocation ratio above 1: {'; '.join(hosts)}.")
        return {"overcommitted": hosts}


class Images(_Module):
    options: ClassVar = {
        "images": _several(name=_TEXT | _NEEDED, path={"type": "path"}, properties={"type": "dict"}),
        "prune": _FLAG,
        "keep": {"type": "list", "elements": "str", "default": []},
    }

    def reconcile(self, job: Job, given: Result) -> None:
        images.ensure(job, given["images"], given["prune"], given["keep"])


class Servers(_Module):
    options: ClassVar = {
        "servers": _several(
            **dict.fromkeys(("name", "flavour"), _TEXT | _NEEDED), flavour_name=_TEXT, user_data=_TEXT | _NEEDED,
            groups={"type": "list", "elements": "str", "default": []}, volume_gib=_NUMBER,
            public=_FLAG, keeps_state=_FLAG,
        ),
        **dict.fromkeys(("image", "network", "external_network", "zone"), _TEXT),
        "disk_gib": _NUMBER | {"default": 20},
        "boot_seconds": _NUMBER | {"default": 600},
        "staying": {"type": "list", "elements": "str"},
    }  # fmt: skip

    def reconcile(self, job: Job, given: Result) -> Result:
        if given["servers"] and not (given["image"] and given["network"]):
            raise Failed("servers need an image and a network")
        servers.ensure(job, given["servers"], given)
        if given["staying"] is not None:
            servers.prune(job, [*given["staying"], *(server["name"] for server in given["servers"])])
        return {"servers": servers.reachable(job)}


class Removal(_Module):
    options: ClassVar = {"admin": _TEXT, "keep_volumes": _FLAG}

    def reconcile(self, job: Job, given: Result) -> None:
        removal.remove(job, _api(given["admin"] or given["cloud"], admin=True), given["keep_volumes"])
