"""What the node learns from its Node object."""

import pytest

from podwright.model.node import NodeFacts
from podwright.node.record import NodeRecord


@pytest.mark.parametrize("quantity, amount", [("4", 4), ("10E", 2**63 - 1), ("1e200", 2**63 - 1)])
def test_an_extended_resource_that_another_has_advertised_may_be_of_any_size(quantity, amount):
    facts = NodeFacts("node")
    status = {"capacity": {"cpu": "2", "example.com/licence": quantity}}
    NodeRecord(api=None, facts=facts, events=None).observe({"metadata": {"resourceVersion": "1"}, "status": status})
    assert facts.advertised == {"example.com/licence": amount}
