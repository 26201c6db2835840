from support.in_guest import _clients_outside_the_guest, pytest_itemcollected  # noqa: F401
