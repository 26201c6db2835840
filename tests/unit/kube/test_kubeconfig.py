"""A kubeconfig, and the reply of its exec plugin, in the spellings that Kubernetes reads."""

import json

import pytest

from podwright.kube.credentials import Credentials, open_access
from podwright.kube.kubeconfig import load_kubeconfig

CONFIG = """\
current-context: 12:30
contexts: [{name: 12:30, context: {cluster: a, user: a}}]
clusters: [{name: a, cluster: {<<: {server: a.test}, insecure-skip-tls-verify: y}}]
users: [{name: a, user: {exec: %s}}]
"""
API_VERSION = "client.authentication.k8s.io/v1"


def test_it_is_read_as_kubernetes_reads_yaml(tmp_path, caplog):
    (tmp_path / "config").write_text(CONFIG % "null" + "---\nanother: document\n")
    config = load_kubeconfig(tmp_path / "config")
    assert (config.server, config.insecure) == ("https://a.test", True)
    assert "config:6: only the first document is read" in caplog.text


@pytest.mark.parametrize(
    "reply", ['{"APIVersion": "%s", "Status": {"Token": "t"}}', "apiVersion: %s\nstatus: {token: t}"]
)
async def test_an_exec_plugin_answers_in_yaml_or_json_in_any_letter_case(tmp_path, reply):
    plugin = {"apiVersion": API_VERSION, "command": "echo", "args": [reply % API_VERSION]}
    (tmp_path / "config").write_text(CONFIG % json.dumps(plugin))
    credentials = Credentials()
    credentials.use(open_access(load_kubeconfig(tmp_path / "config")))
    assert (await credentials.current()).token == "t"
