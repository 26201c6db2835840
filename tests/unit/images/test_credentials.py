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


SPELLINGS = {
    "capital letters": '{"Auths": {"docker.io": {"Username": "me", "PASSWORD": "a:b?"}}}',
    "auth, padded": '{"auths": {"docker.io": {"Auth": "bWU6YTpiPw=="}}}',
    "auth, not padded": '{"auths": {"docker.io": {"auth": "bWU6YTpiPw"}}}',
    "auth, wrapped": '{"auths": {"docker.io": {"auth": "bWU6\\r\\nYTpiPw==\\n"}}}',
    "auth beats the others": '{"auths": {"docker.io": {"auth": "bWU6YTpiPw==", "username": "old"}}}',
    "nulls": '{"auths": {"*.io": null, "docker.io": {"username": "me", "password": "a:b?", "auth": null}}}',
    "auths twice": '{"auths": {"docker.io": {"auth": "bWU6YTpiPw=="}}, "Auths": {"example.com": {}}}',
}


@pytest.mark.parametrize("content", SPELLINGS.values(), ids=list(SPELLINGS))
def test_a_login_is_found_in_every_spelling_that_go_reads(content, tmp_path):
    (tmp_path / "config.json").write_text(content)
    for found in credentials.from_secret(secret(content), "busybox"), credentials.from_node([tmp_path], "busybox"):
        assert [(each.username, each.password) for each in found] == [("me", "a:b?")]


def test_the_older_file_is_read_in_any_letter_case(tmp_path):
    (tmp_path / ".dockercfg").write_text('{"docker.io": {"Username": "me"}}')
    assert [each.username for each in credentials.from_node([tmp_path], "busybox")] == ["me"]


def test_a_file_over_the_limit_is_named_with_the_limit(tmp_path, caplog):
    (tmp_path / "config.json").write_text(LOGINS + " " * credentials.MAX_FILE_BYTES)
    assert credentials.from_node([tmp_path], "busybox") == []
    assert "config.json is larger than 10 MiB" in caplog.text
