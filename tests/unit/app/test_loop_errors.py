import asyncio

import pytest

from podwright.app.process import run_to_the_end

CLOSED = "unable to perform operation on <TCPTransport closed=True>; the handler is closed"


@pytest.mark.parametrize("cause, logged", [(CLOSED, False), ("something else", True)])
def test_only_a_closed_tls_connection_is_no_error(caplog, cause, logged):
    async def fail():
        context = {"message": "Fatal error on SSL protocol", "exception": RuntimeError(cause)}
        asyncio.get_running_loop().call_exception_handler(context)

    run_to_the_end(fail())
    assert any(record.levelname == "ERROR" for record in caplog.records) == logged
