"""Ways to spoil a sound input. A changed byte seldom changes a value's type, so trees get odd values too."""

import json

_ODD_VALUES = [None, True, 0, -1, 0.5, 2**70, 10**400, float("inf"), float("nan"), [], [None], [{}], [[]], {}]
_ODD_VALUES += ["", "a", "../a", "/", "1Gi", "1e99", "\0", "\ud800", "\x1b[2J\n", "a" * 300]
_ODD_VALUES += [{"a": None}, {"a": "\ud800"}, {"\ud800": "a"}, {"cpu": 1}, ["a"], ["\0"], [1, 2, 3]]
_ODD_VALUES += ["9999-12-31T23:59:59-23:00", "0001-01-01T00:00:00+23:00"]
_SPLINTERS = [bytes([byte]) for byte in b"\n\r\t :-=[]{},&*!|>'\"#$%?/\\\0\x1b\x80\xff09"]
_SPLINTERS += [b"<<: ", b"---\n", b"\\ud800", b"\\UFFFFFFFF", b"\\\n", b"!!int ", b"1e999", b"9" * 5000, b"[" * 1100]


def with_odd_value(data, chance):
    """JSON with one value replaced or removed. Anything else comes back as it was."""
    try:
        tree = json.loads(data)
        places = list(_places(tree))
    except (ValueError, RecursionError):
        return data
    if not places:
        return data
    holder, key = chance.choice(places)
    if chance.random() < 0.1:
        del holder[key]
    else:
        holder[key] = chance.choice(_ODD_VALUES)
    return json.dumps(tree).encode()


def with_splinter(data, chance):
    at = chance.randint(0, len(data))
    return data[:at] + chance.choice(_SPLINTERS) + data[at + chance.choice((0, 0, 1, 9)) :]


def _places(tree):
    if isinstance(tree, dict | list):
        for key in list(tree) if isinstance(tree, dict) else range(len(tree)):
            yield tree, key
            yield from _places(tree[key])
