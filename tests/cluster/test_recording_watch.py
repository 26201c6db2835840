"""The watch with which other tests and the benchmark record changes. They pass wrongly if it misses one."""

import time

import pytest

from support import cluster, lab


def test_it_goes_on_where_the_api_server_ended_it(ns):
    with cluster.Watch(ns.path("configmaps") + "?timeoutSeconds=1") as watch:
        for name in ("first", "second", "third"):
            ns.create("configmaps", name)
            time.sleep(1.5)
        lab.wait_for(lambda: watch.versions("third"))
    assert [len(watch.versions(name)) for name in ("first", "second", "third")] == [1, 1, 1]


def test_it_fails_if_the_api_server_refuses_it(ns):
    url = ns.path("configmaps") + "?resourceVersion=0&resourceVersionMatch=NotOlderThan"  # Only a list may ask this.
    with pytest.raises(AssertionError, match="missed changes"), cluster.Watch(url):
        time.sleep(1)
