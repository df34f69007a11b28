import json
import time

import pytest

from tests.compliance.support import ONE_WORKER, erase, files_holding, is_gone, plant, post, rare, receipt_when, run_of
from tests.support.otlp import Trace
from tests.support.server import eventually


def selected(server, **subject):
    return {run["id"]: run["matched"] for run in post(server, "/erasures/preview", **subject)["runs"]}


def test_an_erased_user_is_in_no_response_table_or_file_and_stays_gone(start_server, backend, nodes):
    server = start_server(env=backend | ONE_WORKER)
    disks = [server.folder, *(node.folder for node in nodes)]
    user, word, neighbours_word = rare("user-7"), rare("quokka"), rare("wombat")
    by_log = run_of(says=word)
    by_log.log(by_log.spans[1], "audit", {"enduser.id": user})
    theirs = [run_of(user, word), by_log, run_of(says=word, attributes={"shop.buyer": user}), run_of(says=f"{user}.")]
    # Its root arrives second and moves its start, which leaves superseded rows.
    theirs.append(moved := run_of(user, word))
    server.export(moved.protobuf(moved.spans[2:]))
    server.run(moved.id)
    no_run = Trace()
    no_run.span("GET /orders", attributes={"user.id": user, "note": word})
    server.export(no_run.protobuf())
    rootless, neighbour = run_of(user, word), run_of(f"{user[:-1]}8", neighbours_word)
    server.export(rootless.protobuf(rootless.spans[1:]))
    plant(server, *theirs, neighbour)
    server.run(rootless.id)
    assert any("skp_idx" in file.name for file in files_holding(disks, word)) and files_holding(disks, user)

    erasure = post(server, "/erasures", 202, user=user)
    server.kill()
    receipt = receipt_when(server.start(), erasure)
    assert sorted(receipt["runs"]) == sorted(trace.id for trace in (*theirs, no_run))
    assert (receipt["removed"]["runs"], receipt["removed"]["spans"]) == (6, 5 * 4 + 1 + 1)
    assert files_holding(disks, user) == []

    server.export(rootless.protobuf(rootless.spans[:1]))
    for trace in theirs:
        server.export(trace.protobuf(trace.spans[1:]))
    post(server, f"/runs/{moved.id}/scores", name="success", value=1)
    assert receipt_when(server, erasure)["removed"]["runs"] == 7
    assert files_holding(disks, user, word) == []
    post(server, "/rebuild")
    assert all(is_gone(server, trace) for trace in (*theirs, rootless))
    assert [run["id"] for run in server.get("/runs")["runs"]] == [neighbour.id]
    answers = [server.get(path) for path in ("/runs", "/audit", "/retention", f"/erasures/{erasure['id']}")]
    assert user not in json.dumps(answers) and word not in json.dumps(answers)
    assert neighbours_word in server.run(neighbour.id)["goal"] and files_holding(disks, neighbours_word)
    for node in nodes:
        assert user not in node.query("SELECT * FROM system.mutations") + node.query("SELECT * FROM system.errors")

    plant(server, run_of(user, fresh=True))
    assert "error" not in server.log


def test_a_short_id_takes_only_the_runs_that_name_it_as_a_user(office):
    own, keyed = run_of("1"), run_of(says={"buyerUserId": 1})
    neighbours = [run_of("11", "1"), run_of("2", 1, attributes={"quantity": 1, "shop.user_id": "1-b"})]
    plant(office, own, keyed, *neighbours)
    assert selected(office, user=1) == {own.id: "id", keyed.id: "mention"}
    assert selected(office, user="1", mentions=False) == {own.id: "id"}
    assert "too short" in post(office, "/erasures/preview", user="1")["rule"]
    erase(office, user="1")
    assert [is_gone(office, trace) for trace in (own, keyed, *neighbours)] == [True, True, False, False]


def test_a_value_is_erased_from_content_and_metadata_however_it_is_spelt(office):
    email = f"{rare('ann')}@example.com"
    theirs = [run_of(email), run_of(says=email.upper()), run_of(attributes={"reply_to": email})]
    plant(office, *theirs, neighbour := run_of(says=f"x{email}"))
    marker = office.run(theirs[0].id)["user_id"]
    assert selected(office, value=marker) == selected(office, value=email)
    assert sorted(erase(office, value=email)["runs"]) == sorted(trace.id for trace in theirs)
    assert files_holding([office.folder], marker) == [] and not is_gone(office, neighbour)


def test_the_other_runs_of_a_conversation_are_offered_and_taken_only_on_request(office):
    talk = rare("talk-")
    first, second, third = (run_of(conversation=talk) for _ in range(3))
    plant(office, first, second, third)
    offered = post(office, "/erasures/preview", run=first.id[:12])["related_runs"]
    assert {run["id"] for run in offered} == {second.id, third.id}
    assert set(erase(office, run=first.id)["related_runs"]) == {second.id, third.id}
    assert is_gone(office, first) and not is_gone(office, second)
    assert erase(office, run=second.id, with_conversations=True)["removed"]["runs"] == 2
    assert selected(office, conversation=talk) == {}


def test_a_run_under_way_goes_when_it_names_the_user_later_and_a_new_run_stays(office):
    user, word = rare("user-"), rare("quokka")
    under_way, unseen = run_of(says=word), run_of(says=word, attributes={"shop.buyer": user})
    plant(office, under_way)
    erasure = erase(office, user=user)
    under_way.now = time.time_ns()
    late = under_way.tool(under_way.spans[0], "notify", {"to": user})
    office.export(under_way.protobuf([late]))
    office.export(unseen.protobuf())
    plant(office, run_of(user, fresh=True))
    eventually(lambda: is_gone(office, under_way))
    assert set(receipt_when(office, erasure)["runs"]) == {under_way.id, unseen.id}
    assert files_holding([office.folder], word) == []


def test_a_hold_keeps_its_runs_from_an_erasure_until_it_is_released(office):
    user, talk, word = rare("user-"), rare("talk-"), rare("quokka")
    free, held, late = run_of(user), run_of(user, word, talk), run_of(user, word, talk)
    plant(office, free, held)
    hold = post(office, "/holds", 201, conversation=talk, reason=f"the case of {user}")
    assert (hold["run_count"], post(office, "/erasures/preview", user=user)["held_count"]) == (1, 1)
    erasure = erase(office, user=user)
    assert (erasure["runs"], erasure["kept"]) == ([free.id], [{"id": held.id, "held_by": [hold["id"]]}])
    plant(office, late)
    receipt_when(office, erasure, kept_count=2)
    assert word in office.run(held.id)["goal"]

    office.http.delete(f"/api/v1/holds/{hold['id']}").raise_for_status()
    assert receipt_when(office, erasure, kept_count=0)["removed"]["runs"] == 3
    assert files_holding([office.folder], user, talk, word) == []
    assert user not in json.dumps([office.get("/holds"), office.get("/audit")])


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/erasures", {}, 400, "exactly one"),
        ("/erasures", {"user": "a", "run": "b"}, 400, "exactly one"),
        ("/erasures", {"user": "  "}, 400, "user"),
        ("/erasures", {"user": "ann-123", "dry_run": True}, 400, "dry_run"),
        ("/erasures", {"user": "<SECRET>"}, 400, "without a tag"),
        ("/erasures", {"value": "42"}, 400, "distinctive"),
        ("/erasures", {"run": "' OR 1"}, 404, "no such run"),
        ("/holds", {"run": "0" * 32}, 404, "no such run"),
        ("/retention/preview", {"content": "30 jours"}, 400, "not a duration"),
    ],
)
def test_a_request_that_could_mean_the_wrong_thing_is_refused(office, path, body, status, cause):
    assert cause in post(office, path, status, **body)["error"]


def test_the_command_previews_exports_and_erases_only_when_told_to(office, tmp_path):
    user, word = rare("user-"), rare("quokka")
    plant(office, trace := run_of(user, word))
    unconfirmed = office.cli("erase", "--user", user, stdin="")
    assert unconfirmed.returncode == 1 and trace.id in unconfirmed.stderr and "--yes" in unconfirmed.stderr
    assert office.cli("erase", "--user", user, "--export", tmp_path / "runs.json").returncode == 0
    [exported] = json.loads((tmp_path / "runs.json").read_text())["runs"]
    assert word in exported["run"]["goal"] and len(exported["spans"]) == 4 and not is_gone(office, trace)
    erased = office.cli("erase", "--user", user, "--yes")
    assert erased.returncode == 0 and "(done)" in erased.stdout and is_gone(office, trace)
    assert erased.stdout.split()[1] in office.cli("retention").stdout
