"""Which runs a reader's question is about. Every query on `runs` starts here."""

from dataclasses import dataclass
from datetime import UTC, datetime

from turnscope.errors import Forbidden
from turnscope.model.clock import to_micros
from turnscope.model.query import Selection
from turnscope.model.reader import Reader
from turnscope.store.search import traces_holding
from turnscope.store.store import Store

OUTCOME = """if(runs.outcome = 'running' AND last_arrived_at < fromUnixTimestamp64Micro({silent_since:Int64}),
    'incomplete', runs.outcome)"""
"""A run's outcome as readers see it: without a root it is running until it has been silent for long."""

_CONDITIONS = {
    "agent": "agent = {agent:String}",
    "user": "user_id = {user:String}",
    "conversation": "conversation_id = {conversation:String}",
    "finding": "has(finding_kind, {finding:String})",
    "tool": "has(call_tool, {tool:String})",
    "model": "has(models, {model:String})",
    "prompt_version": "prompt_version = {prompt_version:String}",
    "sensitive": "(sensitive_calls > 0) = {sensitive:Bool}",
    "approval": "(has(call_approval, {approval:String}) OR has(call_status, {approval:String}))",
    "min_turns": "turn_count >= {min_turns:Int64}",
    "max_turns": "turn_count <= {max_turns:Int64}",
    "since": "runs.started_at >= fromUnixTimestamp64Micro({since:Int64})",
    "until": "runs.started_at < fromUnixTimestamp64Micro({until:Int64})",
}
_LATEST = to_micros(datetime(2299, 1, 1, tzinfo=UTC))


@dataclass(frozen=True)
class Scope:
    """Parts of `SELECT ... FROM runs FINAL WHERE {where}`. `params` serves them and OUTCOME."""

    where: str
    has_content: str
    """True for a run whose content has not expired."""
    params: dict[str, object]


def scope(store: Store, reader: Reader, selection: Selection | None = None) -> Scope:
    """The runs of the reader's project that have not expired and that match the selection."""
    selection = selection or Selection()
    kept = store.retention.kept(reader.project)
    conditions = ["project = {project:String}", f"({kept.metadata})"]
    params = kept.params | {
        "project": reader.project,
        "silent_since": to_micros(datetime.now(UTC) - store.settings.incomplete_after),
    }
    for name, condition in _CONDITIONS.items():
        if (value := getattr(selection, name)) is not None:
            conditions.append(condition)
            params[name] = max(0, min(to_micros(value), _LATEST)) if isinstance(value, datetime) else value
    if selection.outcome:
        conditions.append(f"{OUTCOME} IN {{outcomes:Array(String)}}")
        params["outcomes"] = list(selection.outcome)
    if selection.phrases:
        if not reader.may_see_content:
            raise Forbidden("Searching content needs the engineer or admin role.")
        subquery, search_params = traces_holding(selection.phrases)
        conditions += [f"({kept.content})", f"trace_id IN ({subquery})"]
        params |= search_params
    return Scope(" AND ".join(conditions), f"({kept.content})", params)
