"""Named operators, the passphrase and TLS."""

import datetime
import socket
import ssl
import sys
from types import SimpleNamespace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from websockets.exceptions import InvalidStatus, WebSocketException

from ecluse.operators import access, passphrase
from ecluse.protocol.wire import RpcError
from support.harness import NOTE, PATIENCE, Operator, OperatorError, free_port, until
from support.terminal import Terminal

HOST = "studio.test"


def reason_for(project, **hello):
    with pytest.raises(OperatorError) as error:
        project.operator(**hello)
    return error.value.reason


def test_the_history_names_an_operator_until_the_token_is_revoked(project):
    project.stub("editor", confirm=True)
    operator = project.serve()
    token = project.command("operator", "add", "Maëlle", text=True).stdout.strip()
    assert "Maëlle" in project.command("operator", "list", encoding="utf-8").stdout
    for name in ("maëlle", "Mae\u0308lle"):
        with pytest.raises(OperatorError, match="already an operator"):
            operator("operators.add", name=name)
    with pytest.raises(OperatorError, match="computer that runs Écluse"):
        project.operator(token=token)("operators.add", name="spare")
    for name in ("Maëlle", "Mae\u0308lle", "Ma\u200bëlle", "Maëlle \u2060"):
        assert project.operator(name=name).hello["operator"].startswith(f"{name} (")

    request = project.agent().start("editor_build")
    project.command("approve", operator.held()["id"], env=project.env | {"ECLUSE_OPERATOR_TOKEN": token})
    assert operator("calls.get", id=request.result().id)["decided_by"] == "Maëlle"
    kept = b"".join(path.read_bytes() for path in project.home.rglob("*") if path.is_file())
    assert token.encode() not in kept

    code = project.operator(token=token)("console.ticket")["code"]
    assert project.command("operator", "revoke", "maëlle").returncode == 0
    assert reason_for(project, token=token) == reason_for(project, token=None, code=code) == "unauthorized"


def test_with_a_passphrase_nothing_that_can_be_read_lets_anyone_approve(project):
    def passphrase(verb, *lines):
        return project.command("passphrase", verb, input="".join(f"{line}\r\n" for line in lines).encode())

    operator = project.serve()
    named = operator("operators.add", name="lead")["token"]
    console, code = project.operator(console=True).hello["token"], operator("console.ticket")["code"]
    assert b"8 to 1000" in passphrase("set", "short").stderr
    assert passphrase("set", "\ufeffle phare éteint").returncode == 0
    with pytest.raises(WebSocketException):
        operator("agents.resume")
    record = (project.state.folder / "passphrase.json").read_text()
    assert "phare" not in record
    for hello in ({}, {"token": named}, {"token": console}, {"token": None, "code": code}):
        assert reason_for(project, **hello) == "passphrase_required"
    assert reason_for(project, passphrase=record) == "wrong_passphrase"
    assert reason_for(project, token="ecl_wrong", passphrase="le phare éteint") == "unauthorized"
    assert project.operator(passphrase="le phare e\u0301teint").hello["operator"]

    for verb in ("set", "clear"):
        assert b"not the current" in passphrase(verb, "a good guess", "my own passphrase").stderr
    assert passphrase("set", "le phare éteint", "le phare allumé").returncode == 0
    assert reason_for(project, passphrase="le phare éteint") == "wrong_passphrase"
    assert passphrase("clear", "le phare allumé").returncode == 0
    assert project.operator().hello["operator"]

    (project.state.folder / "passphrase.json").write_text("")
    assert reason_for(project, passphrase="le phare allumé") == "wrong_passphrase"


def test_signing_out_ends_a_consoles_token_and_its_sockets_and_no_other(project):
    operator = project.serve()
    console, other = (project.operator(console=True) for _ in range(2))
    token = console.hello["token"]
    copy = project.operator(token=token)
    operator("console.sign_out", token=project.token("operator"))
    assert console("console.sign_out", token=token) == {}
    for ended in (console, copy):
        with pytest.raises(WebSocketException):
            ended.event(lambda _: False)
    assert not other.locked()
    project.restart()
    assert reason_for(project, token=token) == "unauthorized"
    assert project.operator(token=other.hello["token"]).hello["operator"]


@pytest.mark.anyio
async def test_a_code_that_came_in_time_waits_for_its_passphrase(project, monkeypatch):
    async def no_named_operators(*_, **__):
        return []

    project.state.folder.mkdir(parents=True)
    passphrase.store(project.state, "high tide at noon")
    lookups = SimpleNamespace(status=lambda: SimpleNamespace(journal_error=None))
    journal = SimpleNamespace(read=no_named_operators)
    door = access.Access(SimpleNamespace(state=project.state, lookups=lookups, journal=journal))
    monkeypatch.setattr(access, "elapsed", lambda: 0)
    opened, slow, unopened = (door.issue_code(access.Identity("me", door.local_hash, True)) for _ in range(3))

    async def at(seconds, code, secret=None):
        monkeypatch.setattr(access, "elapsed", lambda: seconds)
        try:
            return (await door.admit(None, code, secret, None)).name
        except RpcError as error:
            return error.error["data"]["reason"]

    assert await at(50, opened) == await at(50, slow) == "passphrase_required"
    assert await at(61, unopened, "high tide at noon") == "unauthorized"
    assert await at(600, slow, "low tide") == "wrong_passphrase"
    assert await at(600, opened, "high tide at noon") == "me"
    assert await at(601, opened, "high tide at noon") == "unauthorized"
    assert await at(901, slow, "high tide at noon") == "unauthorized"


def test_an_operators_finding_goes_beside_an_agents_only_when_asked_and_only_once(project):
    project.stub("editor")
    operator, ada = project.serve(), project.agent()
    lost = ada.call("editor_build", do={"die": True}).id
    until(lambda: ada.call("editor_look").state == "succeeded", "the server's return")
    ada.call("gateway_record_inspection", call_id=lost, outcome="not_applied", note="I see no pier.")

    def refusal(**params):
        with pytest.raises(OperatorError) as error:
            operator("calls.inspect", id=lost, note=NOTE, **params)
        return error.value.reason

    assert (refusal(outcome="applied"), refusal(beside=True)) == ("conflict", "invalid_params")
    found = operator("calls.inspect", id=lost, note=NOTE, outcome="partial", beside=True)["inspection"]
    assert (found["outcome"], found["earlier"]["outcome"]) == ("partial", "not_applied")
    assert refusal(outcome="applied", beside=True) == "conflict"
    assert "I see no pier." not in str(operator("diagnostic.export"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_passphrase_is_typed_twice_and_never_shown(project):
    project.save()
    with Terminal(project, "passphrase", "set") as terminal:
        for prompt, typed in (("New passphrase:", "le phare éteint"), ("Same again:", "le phare eteint")):
            terminal.expect(prompt)
            terminal.type(f"{typed}\n")
        assert terminal.exit_status() == 1 and "differ" in terminal.text and "phare" not in terminal.text
    refusal = project.command("passphrase", "set", "le phare éteint")
    assert refusal.returncode == 1 and b"phare" not in refusal.stderr
    assert not (project.state.folder / "passphrase.json").exists()


def write_certificate(folder):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string(f"CN={HOST}"), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(HOST)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    (folder / "cert.pem").write_bytes(certificate.public_bytes(pem))
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return ssl.create_default_context(cafile=folder / "cert.pem")


def test_over_tls_only_the_allowed_hosts_are_served(project):
    port, trust = free_port(), write_certificate(project.root)
    tls = {"tls_cert": "cert.pem", "tls_key": "key.pem", "allowed_hosts": [HOST.upper()]}
    project.config["project"] |= {"listen": f"127.0.0.1:{port}", **tls}
    project.config["connections"]["files"] = {"kind": "files"}
    project.stub("editor", confirm=True)
    token = project.serve()("operators.add", name="lead")["token"]

    def from_afar(host=HOST, **options):
        options |= {"sock": socket.create_connection(("127.0.0.1", port), PATIENCE), "server_hostname": HOST}
        return Operator(f"wss://{host}:{port}/operator", {"ssl": trust, **options}, token=token)

    agent = project.agent()
    request = agent.start("editor_build")
    lead = from_afar(origin=f"https://{HOST}:{port}")
    lead("calls.approve", id=lead.held()["id"])
    lead.close()
    assert request.result().state == "succeeded"
    for foreign in (
        {"host": "other.test"},
        {"origin": f"http://{HOST}:{port}"},
        {"origin": "https://other.test"},
    ):
        with pytest.raises(InvalidStatus, match="403"):
            from_afar(**foreign)
    with pytest.raises((WebSocketException, OSError)):
        Operator(f"ws://127.0.0.1:{port}/operator", token=token)
    version = agent.call("fs_read", path="cert.pem")["_meta"]["ecluse/version"]
    assert agent.call("fs_write", path="cert.pem", content="", version=version).verdict == (
        "refused",
        "no_access",
    )


def test_a_certificate_that_cannot_be_used_is_named(project):
    project.config["project"] |= {"tls_cert": "cert.pem", "tls_key": "key.pem", "allowed_hosts": [HOST]}
    project.save()
    write_certificate(project.root)
    (project.root / "key.pem").write_text("not a key")
    start = project.command("serve")
    assert start.returncode == 1 and b"tls_cert and tls_key cannot be used" in start.stderr
    key = ec.generate_private_key(ec.SECP256R1())
    locked = serialization.PrivateFormat.PKCS8, serialization.BestAvailableEncryption(b"open sesame")
    (project.root / "key.pem").write_bytes(key.private_bytes(serialization.Encoding.PEM, *locked))
    start = project.command("serve")
    assert start.returncode == 1 and b"without a passphrase" in start.stderr and b"Enter" not in start.stderr
