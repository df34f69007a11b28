import pytest

from tests.support.server import Server, cli
from tests.support.traffic import new_run, request_of


@pytest.fixture(scope="module")
def backup(tmp_path_factory):
    """Taken from a running embedded server that has a key, with what that server showed."""
    folder = tmp_path_factory.mktemp("backup")
    server = Server(folder / "source")
    server.key = cli("keys", "create", "--role", "admin", "--data", server.data).stdout.strip()
    server.start()
    try:
        runs = dict(new_run(user__id=f"rider{number}@example.org") for number in range(12))
        server.export(request_of([span for spans in runs.values() for span in spans]))
        shown = [server.run(trace_id, outcome="success") for trace_id in runs]
        result = cli("backup", folder / "copy", "--data", server.data)
        assert result.returncode == 0, result.stderr
    finally:
        server.stop()
    return folder / "copy", server, shown


def test_a_backup_restores_whole_into_any_kind_of_store(backup, backend, tmp_path):
    copy, source, shown = backup
    restored = Server(tmp_path, env=backend)
    result = cli("restore", copy, "--data", restored.data, env=backend)
    assert result.returncode == 0, result.stderr
    restored.key = source.key
    restored.start()
    try:
        assert [restored.get(f"/runs/{run['id']}") for run in shown] == shown
        assert [run["id"] for run in restored.get("/runs", user="rider3@example.org")["runs"]] == [shown[3]["id"]]
        assert restored.get("/stats")["runs"] == len(shown)
        verified = restored.cli("audit", "--verify")
        assert verified.returncode == 0, verified.stdout
    finally:
        restored.stop()


def test_nothing_is_overwritten(backup):
    copy, source, _ = backup
    assert "exists already" in cli("backup", copy, "--data", source.data).stderr
    assert "has been used already" in cli("restore", copy, "--data", source.data).stderr


def test_a_damaged_backup_is_refused_before_anything_is_restored(backup, tmp_path):
    _, source, _ = backup
    assert cli("backup", tmp_path / "copy", "--data", source.data).returncode == 0
    table = tmp_path / "copy" / "spans.jsonl.zst"
    table.write_bytes(table.read_bytes()[:-10])
    assert (
        "spans.jsonl.zst is missing or damaged" in cli("restore", tmp_path / "copy", "--data", tmp_path / "new").stderr
    )
    assert not (tmp_path / "new").exists()
