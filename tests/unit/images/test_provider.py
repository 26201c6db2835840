import asyncio
import json

import pytest

from podwright.images.provider import CredentialProviders
from podwright.model.errors import ConfigError

API_VERSION = "credentialprovider.kubelet.k8s.io/v1"
AUTH = {
    "*.corp.example": {"username": "anyone", "password": "hunter2"},
    "eu.corp.example/team": {"username": "team", "password": "hunter2"},
}


def providers(directory, reply=None, **fields):
    answer = {"apiVersion": API_VERSION, "kind": "CredentialProviderResponse", "cacheKeyType": "Registry", "auth": AUTH}
    (directory / "plugin").write_text('#!/bin/sh\ncat >> "$1"\necho "$REPLY"\n')
    (directory / "plugin").chmod(0o755)
    provider = {
        "name": "plugin",
        "apiVersion": API_VERSION,
        "matchImages": ["*.corp.example"],
        "defaultCacheDuration": "1h",
        "args": [str(directory / "requests")],
        "env": [{"name": "REPLY", "value": json.dumps(answer | (reply or {}))}],
    }
    config = {"apiVersion": "kubelet.config.k8s.io/v1", "kind": "CredentialProviderConfig"}
    (directory / "config.json").write_text(json.dumps(config | {"providers": [provider | fields]}))
    return CredentialProviders(directory, directory)


def asked(directory):
    return [json.loads(line)["image"] for line in (directory / "requests").read_text().splitlines()]


async def test_only_matching_images_get_logins_the_most_specific_first(tmp_path):
    found = providers(tmp_path)
    assert await found.lookup("busybox") == []
    assert [each.username for each in await found.lookup("eu.corp.example/team/app:1")] == ["team", "anyone"]
    assert [each.username for each in await found.lookup("eu.corp.example/other")] == ["anyone"]
    assert asked(tmp_path) == ["eu.corp.example/team/app"]


@pytest.mark.parametrize(
    "reply, runs",
    [({"cacheKeyType": "Global"}, 1), ({}, 2), ({"cacheKeyType": "Image"}, 3), ({"cacheDuration": "0s"}, 4)],
)
async def test_the_plugin_chooses_how_widely_its_answer_is_kept(tmp_path, reply, runs):
    images = ["eu.corp.example/a:1", "eu.corp.example/a:2", "eu.corp.example/b", "us.corp.example/a"]
    assert all(await asyncio.gather(*map(providers(tmp_path, reply).lookup, images)))
    assert len(asked(tmp_path)) == runs


@pytest.mark.parametrize("required, logins, said", [(False, 1, "is run without one"), (True, 0, "is never run")])
async def test_a_plugin_that_asks_for_a_token_runs_only_if_it_can_do_without(tmp_path, caplog, required, logins, said):
    token = {"serviceAccountTokenAudience": "a", "cacheType": "Token", "requireServiceAccount": required}
    assert len(await providers(tmp_path, tokenAttributes=token).lookup("eu.corp.example/a")) == logins
    assert "tokenAttributes has no effect" in caplog.text and said in caplog.text


async def test_an_answer_expires(tmp_path):
    found = providers(tmp_path, defaultCacheDuration="1ms")
    for _ in range(2):
        await found.lookup("eu.corp.example/a")
        await asyncio.sleep(0.01)
    assert len(asked(tmp_path)) == 2


REPLIES = {
    "YAML": "apiVersion: %s\nkind: CredentialProviderResponse\n"
    "cacheKeyType: Image\nauth: {'*.corp.example': {username: me}}",
    "capital letters": '{"APIVersion": "%s", "Kind": "CredentialProviderResponse", "CacheKeyType": "Image",'
    ' "CacheDuration": null, "Auth": {"*.corp.example": {"Username": "me", "Password": null}, "other": null}}',
}


@pytest.mark.parametrize("reply", REPLIES.values(), ids=list(REPLIES))
async def test_an_answer_is_yaml_or_json_in_any_letter_case(tmp_path, reply):
    found = providers(tmp_path, env=[{"name": "REPLY", "value": reply % API_VERSION}, {"name": "A", "value": None}])
    assert [each.username for each in await found.lookup("eu.corp.example/a")] == ["me"]


async def test_a_directory_may_also_hold_directories_and_files_with_no_provider(tmp_path):
    (tmp_path / "old.yaml").mkdir()
    (tmp_path / "none.yaml").write_text("apiVersion: kubelet.config.k8s.io/v1\nkind: CredentialProviderConfig\n")
    assert await providers(tmp_path).lookup("eu.corp.example/a")
    with pytest.raises(ConfigError, match="at least one plugin"):
        CredentialProviders(tmp_path / "none.yaml", tmp_path)


@pytest.mark.parametrize("reply", [{"cacheKeyType": "Pod"}, {"apiVersion": "v0"}, {"auth": {"a": "hunter2"}}])
async def test_a_bad_answer_gives_no_login_and_logs_no_password(tmp_path, caplog, reply):
    assert await providers(tmp_path, reply).lookup("eu.corp.example/a") == []
    assert "must print a CredentialProviderResponse" in caplog.text and "hunter2" not in caplog.text


@pytest.mark.parametrize(
    "fields, cause",
    [
        ({"name": "../plugin"}, "without a directory"),
        ({"name": "absent"}, "not an executable file"),
        ({"matchImages": []}, "matchImages"),
        ({"defaultCacheDuration": "soon"}, "not a duration"),
        ({"matchImage": ["a"]}, "unknown field matchImage"),
        ({"tokenAttributes": {"serviceAccountTokenAudience": "a"}}, "requireServiceAccount must be true or false"),
    ],
)
def test_a_bad_configuration_names_its_file(tmp_path, fields, cause):
    with pytest.raises(ConfigError, match=f"config.json: .*{cause}"):
        providers(tmp_path, **fields)
