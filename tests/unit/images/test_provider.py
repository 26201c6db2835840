import asyncio
import json

import pytest

from podwright.images.provider import CredentialProviders
from podwright.model.errors import ConfigError
from podwright.model.protocols import Token
from support.fakes import make_pod

API_VERSION = "credentialprovider.kubelet.k8s.io/v1"
AUTH = {
    "*.corp.example": {"username": "anyone", "password": "hunter2"},
    "eu.corp.example/team": {"username": "team", "password": "hunter2"},
}


class Asker:
    """Also the API server, in which every service account but `gone` exists."""

    def __init__(self, providers):
        self._providers, self.complaints = providers, []

    async def lookup(self, image, pod=None):
        return await self._providers.lookup(image, pod or make_pod(), self, self.complaints.append)

    async def get(self, kind, namespace, name):
        annotations = {"role": "puller", "private": "not for plugins"}
        return None if name == "gone" else {"metadata": {"uid": f"uid-{name}", "annotations": annotations}}

    async def token(self, pod, audience, expiration_s):
        return Token(f"token-of-{pod.name}-for-{audience}", 0)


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
    return Asker(CredentialProviders(directory, directory))


def requests(directory):
    return [json.loads(line) for line in (directory / "requests").read_text().splitlines()]


def asked(directory):
    return [each["image"] for each in requests(directory)]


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


TOKENS = {"serviceAccountTokenAudience": "registry", "cacheType": "Token", "requireServiceAccount": True}


def member(name, account="builder"):
    return make_pod(name, serviceAccountName=account)


@pytest.mark.parametrize("cache, runs", [("Token", ["a", "b", "c"]), ("ServiceAccount", ["a", "c"])])
async def test_an_answer_for_a_token_is_shared_only_as_the_cache_type_says(tmp_path, cache, runs):
    keys = {"requiredServiceAccountAnnotationKeys": ["role"], "optionalServiceAccountAnnotationKeys": ["absent"]}
    found = providers(tmp_path, {"cacheKeyType": "Global"}, tokenAttributes=TOKENS | keys | {"cacheType": cache})
    for pod in (member("a"), member("a"), member("b"), member("c", "tester")):
        (login,) = await found.lookup("eu.corp.example/a", pod)
        assert login.holder.uid == f"uid-{pod.spec['serviceAccountName']}"
    assert [(each["serviceAccountToken"], each["serviceAccountAnnotations"]) for each in requests(tmp_path)] == [
        (f"token-of-{name}-for-registry", {"role": "puller"}) for name in runs
    ]


async def test_a_pod_with_no_account_gets_the_nodes_login_if_the_plugin_can_do_without(tmp_path):
    found = providers(tmp_path, tokenAttributes=TOKENS | {"requireServiceAccount": False})
    assert [each.holder for each in await found.lookup("eu.corp.example/a")] == [None]
    assert "serviceAccountToken" not in requests(tmp_path)[0]


NO_LOGIN = {
    "no account": (make_pod(), {}, "the pod has none"),
    "a missing account": (member("a", "gone"), {}, "default/gone does not exist"),
    "a missing annotation": (member("a"), {"requiredServiceAccountAnnotationKeys": ["team"]}, "the annotation team"),
    "the token for a whole account": (member("a"), {"cacheType": "ServiceAccount"}, "needs cacheType: Token"),
}


@pytest.mark.parametrize("pod, attributes, cause", NO_LOGIN.values(), ids=list(NO_LOGIN))
async def test_a_pod_that_gets_no_login_is_told_why(tmp_path, pod, attributes, cause):
    reply = {"auth": {"*.corp.example": {"username": "a", "password": "token-of-a-for-registry"}}}
    found = providers(tmp_path, reply, tokenAttributes=TOKENS | attributes)
    assert await found.lookup("eu.corp.example/a", pod) == []
    assert cause in found.complaints[0]


async def test_a_plugin_that_quotes_its_request_does_not_put_the_token_in_the_log(tmp_path, caplog):
    found = providers(tmp_path, tokenAttributes=TOKENS)
    (tmp_path / "plugin").write_text("#!/bin/sh\ncat >&2\nexit 1\n")
    assert await found.lookup("eu.corp.example/a", member("a")) == []
    assert "<token>" in caplog.text and "token-of" not in caplog.text + found.complaints[0]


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
        ({"tokenAttributes": TOKENS | {"serviceAccountTokenAudience": ""}}, "must name the audience"),
        ({"tokenAttributes": TOKENS | {"cacheType": "Pod"}}, "cacheType must be Token or ServiceAccount"),
        ({"tokenAttributes": TOKENS | {"audience": "a"}}, "audience is an unknown field"),
    ],
)
def test_a_bad_configuration_names_its_file(tmp_path, fields, cause):
    with pytest.raises(ConfigError, match=f"config.json: .*{cause}"):
        providers(tmp_path, **fields)
