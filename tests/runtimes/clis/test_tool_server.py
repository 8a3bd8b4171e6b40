"""The server through which a CLI uses Gauntlet's tools."""

import asyncio
import urllib.error
import urllib.request

import pytest

from gauntlet.runtimes.clis.tool_server import serve
from gauntlet.runtimes.toolbox import Toolbox

from support.model_server import Reply
from support.runtimes import ANSWER, CLIS, DONE, NO_RETRIES, only

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("client", CLIS)
def test_a_long_command_is_no_stall(user, client):
    user.configure(only(client), NO_RETRIES, {"retry": {"stall_seconds": 4}})
    assert user.call([Reply(run="sleep 4.5"), DONE]) == ANSWER


def test_the_tool_server_serves_only_the_bearer_of_its_token():
    def status(url, token):
        ping = urllib.request.Request(url, b'{"id": 1, "method": "ping"}', {"authorization": f"Bearer {token}"})
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(ping) as response:
                return response.status
        except urllib.error.HTTPError as error:
            return error.code

    async def ask():
        async with serve(Toolbox([], None, None), print) as address:
            return [await asyncio.to_thread(status, f"{address.url}/mcp", token) for token in (address.token, "guess")]

    assert asyncio.run(ask()) == [200, 403]
