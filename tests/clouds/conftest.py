import socket

import pytest


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch):
    """An SDK that looks for a metadata service, or for its real endpoint, fails the test and sends nothing."""
    strays, resolve = [], socket.getaddrinfo

    def checked(host, *arguments, **options):
        if host not in ("127.0.0.1", "localhost", None):
            strays.append(host)
            raise OSError(f"{host} is outside the test")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", checked)
    for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.delenv(name, raising=False)
    yield
    assert not strays


@pytest.fixture
def dead_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
