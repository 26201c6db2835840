"""The pod table and each pod's owner: the only writers of pod state."""
