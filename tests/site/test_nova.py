import pytest

from tigon.site.plan import nova

NOVA = {"auth_url": "https://cloud.example.org/v3", "password": 'a$b"', "transport_url": "rabbit://u:$p@mq/\n"}
POOLS = {"cpu": {"hypervisor": True}}


def test_secrets_stay_text_and_a_sites_options_win(planned):
    own = {"default": {"debug": True}, "VNC": {"enabled": True, "server_listen": "$my_ip"}}
    text = nova.nova_conf(planned(pools=POOLS, nova=NOVA | {"nova": own}).cluster.site.nova)
    sections = {part.splitlines()[0]: part.splitlines()[1:] for part in text.split("\n\n")}
    assert {'transport_url = "rabbit://u:$$p@mq/"', 'debug = "True"'} <= set(sections["[DEFAULT]"])
    assert 'password = "a$$b""' in sections["[placement]"]
    assert sections["[vnc]"] == ['enabled = "True"', 'server_listen = "$my_ip"']


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"pools": "cpus"}, 'Did you mean "cpu"'),
        ({"partition": "none"}, 'no partition "none"'),
        ({"accounts": {"hpc": "lent"}}, 'no account "lent"'),
        ({"networks": {"a": "eno2", "b": "eno2"}}, "an interface of its own"),
        ({"nova": {"default": {"compute_driver": "libvirt.LibvirtDriver"}}}, "is not a site's to set"),
        ({"password": "hunter2\n[x]"}, "holds a line break"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is(problems, change, words):
    (found,) = problems(pools=POOLS, nova=NOVA | change)
    assert words in found
    assert "hunter2" not in found


def test_it_needs_hypervisors(problems):
    assert problems(nova=NOVA) == ["cluster_nova: needs a pool with hypervisor: true"]
