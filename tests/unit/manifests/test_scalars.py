import pytest

from podwright.model.documents.scalars import Real, read_plain

# What kubectl 1.34 makes of each.
SCALARS = {
    "y": True, "N": False, "off": False, "oN": "oN", "~": None, "Null": None, "nULL": "nULL",
    "017": 15, "0o17": 15, "089": 89, "0x1F": 31, "-0b11": -3, "1_000": 1000, "_1": "_1", "-0": 0,
    "1e3": 1000, "1.": 1, "1.50": Real("1.5"), "+.5": Real("0.5"), "._5": "._5", "1e-7": Real("1e-7"),
    "1e21": Real("1e+21"), "1e999": "1e999", "99999999999999999999": 10**20,
    "12:30": "12:30", "2001-01-01": "2001-01-01", "=": "=", "1.2.3": "1.2.3",
}  # fmt: skip


@pytest.mark.parametrize("text", SCALARS)
def test_an_unquoted_scalar_is_read_as_kubernetes_reads_it(text):
    assert (type(read_plain(text)), read_plain(text)) == (type(SCALARS[text]), SCALARS[text])
