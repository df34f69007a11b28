"""Several processes on one ClickHouse server, each with a spool of its own."""

import time

import pytest

from tests.compliance.support import ONE_WORKER, erase, files_holding, is_gone, plant, post, rare, receipt_when, run_of
from tests.support.node import Node
from tests.support.server import eventually


@pytest.fixture
def own_node(tmp_path):
    node = Node(tmp_path / "node").start()
    yield node
    node.stop()


def test_an_erasure_waits_for_every_spool_and_says_so_if_a_process_never_returns(start_server, own_node, tmp_path):
    env = ONE_WORKER | {
        "TURNSCOPE_CLICKHOUSE": own_node.url,
        "TURNSCOPE_REDACTION__TAG_KEY": "one key for both of them",
    }
    main, edge = start_server(env=env), start_server(config="background = false", env=env)
    user, word = rare("user-"), rare("quokka")
    stored, hidden, spooled, neighbour = run_of(user, word), run_of(user, word), run_of(user, word), run_of()
    plant(edge, stored, hidden)
    own_node.query(f"DELETE FROM turnscope.contents WHERE trace_id = '{hidden.id}'")
    own_node.stop()
    edge.export(spooled.protobuf(spooled.spans[1:]))
    for trace in (stored, neighbour, spooled):
        edge.export(trace.protobuf())
    edge.stop()
    own_node.start()
    eventually(lambda: main.get("/stats"))

    erasure = post(main, "/erasures", 202, user=user)
    waiting = receipt_when(main, erasure, "waiting")
    assert (edge.data / "process-id").read_text() in waiting["waiting_for"][0] and is_gone(main, stored)
    time.sleep(2)
    assert main.get(f"/erasures/{erasure['id']}")["state"] == "waiting" and files_holding([edge.data], word)
    assert receipt_when(edge.start(), erasure)["caveats"] == []
    assert files_holding([tmp_path], user, word) == []
    main.run(neighbour.id)

    # What one process is asked, the other does and sees.
    main.http.patch("/api/v1/retention", json={"content": "1s"}).raise_for_status()
    eventually(lambda: edge.get(f"/runs/{neighbour.id}")["content"] == "expired", timeout=5)
    assert erase(edge, run=neighbour.id)["removed"]["runs"] == 1

    edge.kill()
    main.restart('[retention]\nprocess_timeout = "3s"')
    [caveat] = erase(main, user=user)["caveats"]
    assert (edge.data / "process-id").read_text() in caveat
    main.http.delete(f"/api/v1/processes/{(edge.data / 'process-id').read_text()}").raise_for_status()
    assert erase(main, user=user)["caveats"] == []

    assert "both do the background work" not in main.log
    edge.restart("")
    eventually(lambda: "both do the background work" in main.log)
    edge.stop()
    assert erase(main, user=user)["caveats"] == []
