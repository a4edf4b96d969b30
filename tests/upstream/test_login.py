"""A login gives a token for each request, renewed once and in time, and for its own server alone."""

import socket
import subprocess
import sys
import threading
import time

import anyio
import pytest
from pydantic import ValidationError

from ecluse.config.model import OAuth
from ecluse.errors import EcluseError
from ecluse.home.vault import Vault
from ecluse.text.catalog import render
from ecluse.upstream import oauth
from ecluse.upstream.oauth import Login
from ecluse.upstream.oauth_steps import log_in
from support.harness import free_port
from support.hosted import PATIENCE, browse

pytestmark = pytest.mark.anyio


@pytest.fixture
def login(hosted, state):
    """Each call gives the login as another process would hold it."""
    return lambda url=hosted.url, **settings: Login("shop", url, OAuth(**settings), Vault(state))


@pytest.fixture
def age(monkeypatch):
    """Move the wall clock on, as a laptop that slept would find it."""
    now = time.time
    return lambda seconds: monkeypatch.setattr(time, "time", lambda: now() + seconds)


async def authorise(login, patience=PATIENCE):
    def show(url):
        if patience:
            threading.Thread(target=browse, args=(url,), daemon=True).start()

    login.keep(await anyio.to_thread.run_sync(log_in, login, show, patience))


async def bearers(*logins):
    """Ask all at once. Gives the distinct tokens and errors."""
    found = set()

    async def ask(login):
        try:
            found.add(await login.bearer())
        except EcluseError as error:
            found.add(str(error))

    async with anyio.create_task_group() as group:
        for each in logins:
            group.start_soon(ask, each)
    return found


async def test_a_login_and_a_logout_made_elsewhere_are_picked_up(hosted, login):
    gateway = login()
    assert await gateway.bearer() is None and gateway.state() == "none"
    assert "`ecluse login shop`" in render(gateway.rejected(None))
    await authorise(login())
    assert {await gateway.bearer()} == hosted.access and gateway.state() == "active"
    assert gateway.vault.revealed == hosted.access | hosted.refresh
    assert (hosted.grants, hosted.scopes) == (["authorization_code"], ["make"])
    login().forget()
    assert await gateway.bearer() is None


async def test_a_token_is_not_given_to_another_url(hosted, login):
    await authorise(login())
    moved = login(f"{hosted.url}/other")
    assert await moved.bearer() is None and moved.state() == "none"


async def test_concurrent_calls_and_processes_renew_once_before_expiry(hosted, login, age):
    await authorise(login())
    one, other = login(), login()
    [old] = await bearers(one, other)
    age(hosted.lifetime - 30)
    [new] = await bearers(*[one, other] * 25)
    assert new in hosted.access - {old} and hosted.grants.count("refresh_token") == 1
    assert hosted.refresh | {new} <= one.vault.revealed
    assert await login().bearer() == new


async def test_a_rejected_token_is_renewed_once(hosted, login):
    await authorise(gateway := login())
    old = await gateway.bearer()
    gateway.rejected(old)
    new = await gateway.bearer()
    gateway.rejected(old)
    assert await gateway.bearer() == new != old and hosted.grants.count("refresh_token") == 1


async def test_a_cancelled_call_does_not_lose_the_renewal(hosted, login, age):
    await authorise(gateway := login())
    age(2 * hosted.lifetime)
    hosted.token_go.clear()
    hosted.token_arrived.clear()
    async with anyio.create_task_group() as group:
        group.start_soon(gateway.bearer)
        assert await anyio.to_thread.run_sync(hosted.token_arrived.wait, PATIENCE)
        group.cancel_scope.cancel()
    hosted.token_go.set()
    assert await gateway.bearer() == await login().bearer()
    assert hosted.grants.count("refresh_token") == 1


async def test_an_outage_costs_neither_a_good_token_nor_the_login(hosted, login, age, monkeypatch):
    await authorise(gateway := login())
    old, hosted.down = await gateway.bearer(), True
    age(hosted.lifetime - 30)
    monkeypatch.setattr(oauth, "RETRY_SECONDS", 3600)
    assert await bearers(*[gateway] * 10) == {old} and hosted.grants.count("refresh_token") == 1
    age(2 * hosted.lifetime)
    monkeypatch.setattr(oauth, "RETRY_SECONDS", 0)
    with pytest.raises(EcluseError, match=r"could not be renewed: .*503"):
        await (restarted := login()).bearer()
    hosted.down = False
    assert await restarted.bearer() in hosted.access - {old}


async def test_a_hanging_renewal_does_not_hold_up_a_good_token(hosted, login, age, monkeypatch):
    await authorise(gateway := login())
    old = await gateway.bearer()
    age(hosted.lifetime - 30)
    monkeypatch.setattr(oauth, "EARLY_RENEWAL_WAIT_SECONDS", 0.1)
    hosted.token_go.clear()
    with anyio.fail_after(PATIENCE / 2):
        assert await bearers(*[gateway] * 10) == await bearers(gateway) == {old}
    hosted.token_go.set()
    age(hosted.lifetime)
    assert await gateway.bearer() in hosted.access - {old}


@pytest.mark.parametrize("renews", [True, False])
async def test_an_expired_login_says_what_to_run_and_a_new_one_mends_it(hosted, login, age, renews):
    hosted.renews = renews
    await authorise(gateway := login())
    hosted.refresh.clear()
    age(2 * hosted.lifetime)
    assert await bearers(*[gateway] * 5) == {"The login to shop has expired. Run `ecluse login shop`."}
    assert login().state() == "expired" and hosted.grants.count("refresh_token") == renews
    await authorise(login())
    assert await gateway.bearer() in hosted.access


async def test_an_application_registered_by_hand_logs_in_and_renews(hosted, login, vault, age):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
        with pytest.raises(EcluseError, match=f"Port {port} .* is in use"):
            await authorise(login(callback_port=port))
    hosted.registers = False
    with pytest.raises(EcluseError, match=r"set `oauth\.client_id`"):
        await authorise(login())
    hosted.clients["studio"] = {"redirect": f"http://127.0.0.1:{port}/callback", "secret": "sesame"}
    vault.set("APP", "sesame")
    gateway = login(client_id="studio", client_secret="${APP}", callback_port=port, scopes=["a", "b"])
    await authorise(gateway)
    age(2 * hosted.lifetime)
    assert await gateway.bearer() in hosted.access
    assert (hosted.grants, hosted.scopes) == (["authorization_code", "refresh_token"], ["a b"])


@pytest.mark.parametrize(
    ("host", "path"), [("localhost", "/callback"), ("localhost", "/oauth/callback"), ("127.0.0.1", "/")]
)
async def test_a_published_client_id_is_used_with_its_own_redirect_address(hosted, login, age, host, path):
    port, hosted.registers = free_port(), False
    hosted.clients["published"] = {"redirect": f"http://{host}:{port}{path}", "secret": None}
    gateway = login(client_id="published", callback_host=host, callback_port=port, callback_path=path)
    await authorise(gateway)
    age(2 * hosted.lifetime)
    assert await gateway.bearer() in hosted.access


@pytest.mark.parametrize("path", ["callback", "http://localhost/callback", "/a?b", "@elsewhere.test/"])
async def test_a_callback_path_is_only_a_path(path):
    with pytest.raises(ValidationError) as refused:
        OAuth(callback_path=path)
    assert "only the path" in render(refused.value.errors()[0]["ctx"]["error"].message)


async def test_a_login_that_fails_says_why_and_keeps_the_old_one(hosted, login):
    await authorise(login())
    hosted.consents = False
    with pytest.raises(EcluseError, match="declined"):
        await authorise(login())
    with pytest.raises(EcluseError, match="in time"):
        await authorise(login(), patience=0)
    assert {await login().bearer()} == hosted.access


async def test_loopback_does_not_go_through_the_system_proxy(hosted, login, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        await authorise(login())
    assert login().state() == "active"


async def test_using_a_token_imports_neither_the_sdk_nor_the_keyring(hosted, login, state):
    await authorise(login())
    script = """
import anyio, pathlib, sys
from ecluse.home.state import StateFolder
from ecluse.text.catalog import render
from ecluse.upstream.oauth import Login, Vault
login = Login("shop", sys.argv[1], None, Vault(StateFolder(pathlib.Path(sys.argv[2]), "harbour")))
print(anyio.run(login.bearer), *{"mcp", "httpx2", "keyring"} & set(sys.modules))
"""
    told = subprocess.check_output([sys.executable, "-c", script, hosted.url, state.home], timeout=PATIENCE)
    assert set(told.decode().split()) == hosted.access
