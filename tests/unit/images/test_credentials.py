"""Which registry gets which password."""

import json
from base64 import b64encode

import pytest

from podwright.images import credentials


def secret(content):
    return {"type": "kubernetes.io/dockerconfigjson", "data": {".dockerconfigjson": b64encode(content.encode())}}


def config(**users):
    return json.dumps({"auths": {pattern: {"username": user, "password": "hush"} for user, pattern in users.items()}})


LOGINS = config(hub="https://index.docker.io/v1/", site="example.com", team="example.com/team", any="*.example.com")
USERS = {
    "busybox": ["hub"],
    "example.com/team/app": ["team", "site"],
    "eu.example.com/app": ["any"],
    "a.b.example.com/app": [],
    "example.com:5000/app": [],
    "example.com.evil.test/app": [],
    "evil.test/example.com/app": [],
}


@pytest.mark.parametrize("image, users", USERS.items())
def test_a_password_goes_only_to_its_registry(image, users):
    assert [each.username for each in credentials.from_secret(secret(LOGINS), image)] == users


@pytest.mark.parametrize(
    "content", ["hush", '["hush"]', '{"auths": {"docker.io": "hush"}}', '{"auths": {"docker.io": {"auth": ["hush"]}}}']
)
def test_a_damaged_secret_or_file_is_named_but_not_quoted(content, tmp_path, caplog):
    with pytest.raises(ValueError, match=r"^its \.dockerconfigjson is not a Docker configuration$"):
        credentials.from_secret(secret(content), "busybox")
    (tmp_path / "config.json").write_text(content)
    assert credentials.from_node([tmp_path], "busybox") == []
    assert caplog.messages == [
        f"{tmp_path}/config.json is not a readable Docker configuration; make it again with `docker login`"
    ]
