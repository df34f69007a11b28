"""The audit log, as an officer meets it."""

import json

import pytest

from tests.access.support import WORD, client, looping_trace, make_key, plant
from tests.support.server import Server, cli


def actions(entries):
    return [(entry["actor"], entry["action"]) for entry in reversed(entries)]


def test_the_log_says_who_read_and_searched_but_not_for_what(keyed):
    admin, ana, vic = (make_key(keyed, role, "log", role) for role in ("admin", "engineer", "viewer"))
    trace = plant(keyed, admin, looping_trace(user="customer-77"))
    for key in (vic, ana):
        client(keyed, key).get(f"/api/v1/runs/{trace.id}")
        client(keyed, key).get("/api/v1/runs", params={"q": WORD, "user": "customer-77"})

    def listed(**filters):
        return client(keyed, admin).get("/api/v1/audit", params=filters).json()["entries"]

    entries = listed()
    reads = [("engineer", "read"), ("engineer", "search"), ("engineer", "list")]
    assert actions(entries) == [("cli:tests", "key.create")] * 3 + reads
    assert entries[0]["details"] == {"runs": [trace.id]} and entries[0]["key_id"] == entries[-2]["details"]["key"]
    assert not any(private in json.dumps(entries) + keyed.log for private in (WORD, "customer-77", ana))
    assert listed(actor="engineer") == listed(since=entries[2]["time"]) == entries[:3]
    assert listed(action="key") == listed(until=entries[2]["time"]) == entries[3:]
    assert listed(run=trace.id[:8].upper()) == [entries[0], entries[2]]
    assert listed(actor="' OR 1 --") == []


@pytest.mark.parametrize("params", [{"cursor": "x"}, {"since": "yesterday"}, {"limit": 0}])
def test_a_bad_parameter_is_named(keyed, params):
    refused = client(keyed, keyed.keys["compliance"]).get("/api/v1/audit", params=params)
    assert refused.status_code == 400 and next(iter(params)) in refused.json()["error"]


def test_the_log_survives_a_kill_and_takes_in_what_was_done_meanwhile(start_server, backend):
    server = start_server(env=backend)
    server.key = make_key(server, "admin", name="ana")
    trace = plant(server, server.key, looping_trace())
    server.get(f"/runs/{trace.id}")
    server.kill()
    make_key(server, "viewer", name="brief")
    assert cli("keys", "revoke", "brief", "--data", server.data, env={"SUDO_USER": "ops"}).returncode == 0
    server.start()
    created = ("cli:tests", "key.create")
    assert actions(server.get("/audit")["entries"]) == [created, ("ana", "read"), created, ("cli:ops", "key.revoke")]
    verified = server.cli("audit", "--verify")
    assert verified.returncode == 0 and "intact. Entries in this project: 4." in verified.stdout


def test_the_command_lists_entries_and_fails_on_a_damaged_log(start_server, node):
    server = start_server("--clickhouse", f"{node.url}/audit_command")
    server.key = make_key(server, "admin", name="[red]ana")
    trace = plant(server, server.key, looping_trace())
    server.get(f"/runs/{trace.id}")
    assert f"[red]ana   read        runs={trace.id}" in server.cli("audit").stdout
    node.query("ALTER TABLE audit_command.audit UPDATE actor = 'bob' WHERE sequence = 2 SETTINGS mutations_sync = 1")
    verified = server.cli("audit", "--verify")
    assert verified.returncode == 1 and "Entry 2 of chain" in verified.stdout and "damaged" in verified.stdout


def test_keys_and_the_log_survive_backup_and_restore(start_server, tmp_path):
    server = start_server()
    server.key = make_key(server, "admin")
    server.get(f"/runs/{plant(server, server.key, looping_trace()).id}")
    assert cli("backup", tmp_path / "backup", "--data", server.data).returncode == 0
    entries = server.get("/audit")["entries"]
    server.kill()
    restored = Server(tmp_path / "restored")
    assert cli("restore", tmp_path / "backup", "--data", restored.data).returncode == 0
    try:
        assert client(restored.start()).get("/api/v1/audit").status_code == 401
        restored.key = server.key
        assert restored.get("/audit")["entries"] == entries
        result = restored.get("/audit/verify")
        assert result["intact"] and [chain["anchored"] for chain in result["chains"]] == [True]
    finally:
        restored.kill()
