import codecs

import pytest

from tigon.base.problems import BadInput
from tigon.inventory import clouds_yaml

ENTRY = "clouds:\n  sky:\n    auth_type: v3applicationcredential\n    auth:\n      auth_url: http://127.0.0.1:1/v3\n"
ENTRY += "      application_credential_id: a\n      application_credential_secret: hush\n"


@pytest.mark.parametrize(
    "data",
    [
        ENTRY.encode(),
        (ENTRY + "    region_name:\n    interface:\n").encode(),
        codecs.BOM_UTF8 + ENTRY.replace("\n", "\r\n").encode(),
        ENTRY.encode("utf-16"),
    ],
)
def test_clouds_yaml_reads_as_any_editor_saves_it(tmp_path, monkeypatch, data):
    (tmp_path / "clouds.yaml").write_bytes(data)
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))
    assert clouds_yaml.entry("sky")["auth"]["application_credential_secret"] == "hush"
    assert clouds_yaml.entry("other") is None


def test_a_broken_clouds_yaml_is_refused_without_quoting_it(tmp_path, monkeypatch):
    (tmp_path / "clouds.yaml").write_text(ENTRY.replace("hush", "hush: [x"))
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))
    with pytest.raises(BadInput, match=r"clouds\.yaml cannot be read, at line 7") as error:
        clouds_yaml.entry("sky")
    assert "hush" not in str(error.value)
