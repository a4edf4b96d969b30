"""The journal's tables, and the steps from each format version to the next."""

import os

from ..core.message import Message
from .engine import Engine, JournalError, Row

# MIGRATIONS[n] turns version n into n + 1. A released step never changes: add another.
# A statement that differs between the engines is given by their names.
MIGRATIONS: tuple[tuple[str | dict[str, str], ...], ...] = (
    (
        "CREATE TABLE project (uid TEXT NOT NULL, version INTEGER NOT NULL, seq BIGINT NOT NULL)",
        # `n` orders the history: it is the seq of the call's first event, unless the call was imported.
        """CREATE TABLE calls (
            n {key}, id TEXT NOT NULL UNIQUE, agent TEXT NOT NULL, connection TEXT NOT NULL,
            tool TEXT NOT NULL, upstream_tool TEXT NOT NULL, machine TEXT NOT NULL, machine_id TEXT NOT NULL,
            fingerprint TEXT NOT NULL, asked_mode TEXT NOT NULL, created_at DOUBLE PRECISION NOT NULL,
            operation TEXT, inspect_with TEXT NOT NULL, twin TEXT, effect TEXT NOT NULL,
            confirm BOOLEAN NOT NULL, locks BOOLEAN NOT NULL, paid BOOLEAN NOT NULL, why TEXT NOT NULL,
            source TEXT NOT NULL, tool_digest TEXT NOT NULL, state TEXT NOT NULL, reason TEXT, detail TEXT,
            hold TEXT, started_at DOUBLE PRECISION, finished_at DOUBLE PRECISION, decision TEXT,
            decided_by TEXT, decided_at DOUBLE PRECISION, verified BOOLEAN NOT NULL, tokens BIGINT NOT NULL,
            operator_only BOOLEAN NOT NULL, unknown_seq BIGINT NOT NULL, inspection TEXT,
            has_late_answer BOOLEAN NOT NULL, delivered BOOLEAN NOT NULL, cleared BOOLEAN NOT NULL,
            arguments TEXT)""",
        "CREATE INDEX calls_by_state ON calls (state, n)",
        "CREATE INDEX calls_shown ON calls (n) WHERE NOT cleared",
        "CREATE INDEX calls_shown_by_agent ON calls (agent, n) WHERE NOT cleared",
        "CREATE INDEX calls_undelivered ON calls (finished_at) WHERE NOT delivered",
        "CREATE INDEX calls_paid ON calls (connection, started_at) WHERE paid",
        # `body` is NULL where the payload is in a file beside the journal.
        """CREATE TABLE payloads (
            call_id TEXT NOT NULL, kind TEXT NOT NULL, body TEXT, PRIMARY KEY (call_id, kind))""",
        "CREATE TABLE events (seq {key}, type TEXT NOT NULL, subject TEXT, state TEXT, reason TEXT)",
        """CREATE TABLE agents (
            name TEXT PRIMARY KEY, stopped BOOLEAN NOT NULL DEFAULT FALSE, mode TEXT, mode_base TEXT,
            plan TEXT NOT NULL DEFAULT '[]', tokens BIGINT NOT NULL DEFAULT 0)""",
        """CREATE TABLE machines (
            id TEXT PRIMARY KEY, name TEXT NOT NULL, seen_at DOUBLE PRECISION NOT NULL,
            connections TEXT NOT NULL DEFAULT '[]')""",
        """CREATE TABLE operators (
            name TEXT PRIMARY KEY, token_hash TEXT NOT NULL, created_at DOUBLE PRECISION NOT NULL)""",
        # The SQLite journals that were moved here. Their calls have `n` from `base` up, all below zero.
        """CREATE TABLE imports (
            uid TEXT NOT NULL, seq BIGINT NOT NULL, base BIGINT NOT NULL, finished_at DOUBLE PRECISION,
            PRIMARY KEY (uid, seq))""",
        # Which gateway took it on to post an event to a webhook.
        """CREATE TABLE claims (
            target TEXT NOT NULL, seq BIGINT NOT NULL, claimant TEXT NOT NULL, PRIMARY KEY (target, seq))""",
    ),
    # From format 2 on, `why` and `detail` hold messages as JSON. Older rows keep their sentences.
    (
        "ALTER TABLE calls ADD COLUMN connection_id TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE calls ADD COLUMN destination TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE calls ADD COLUMN version BIGINT NOT NULL DEFAULT 0",
        "ALTER TABLE calls ADD COLUMN late_success BOOLEAN NOT NULL DEFAULT FALSE",
        "ALTER TABLE calls ADD COLUMN late_seq BIGINT NOT NULL DEFAULT 0",
        "ALTER TABLE calls ADD COLUMN start_seq BIGINT NOT NULL DEFAULT 0",
        "ALTER TABLE calls ADD COLUMN resends BOOLEAN NOT NULL DEFAULT FALSE",
        "ALTER TABLE calls ADD COLUMN evidence TEXT",
        "ALTER TABLE calls ADD COLUMN removes BOOLEAN NOT NULL DEFAULT FALSE",
        "ALTER TABLE calls ADD COLUMN survey_due BOOLEAN NOT NULL DEFAULT FALSE",
        "ALTER TABLE calls ADD COLUMN confirm_risky BOOLEAN NOT NULL DEFAULT FALSE",
        "ALTER TABLE calls ADD COLUMN marks TEXT NOT NULL DEFAULT '[]'",
        "ALTER TABLE calls ADD COLUMN script_argument TEXT",
        "ALTER TABLE calls ADD COLUMN note TEXT",
        "ALTER TABLE calls ADD COLUMN restorable BOOLEAN NOT NULL DEFAULT FALSE",
        "ALTER TABLE calls ADD COLUMN no_way_back TEXT",
        "ALTER TABLE calls ADD COLUMN restores TEXT",
        "ALTER TABLE payloads ADD COLUMN size BIGINT",
        "ALTER TABLE project ADD COLUMN payload_bytes BIGINT NOT NULL DEFAULT 0",
        "UPDATE project SET payload_bytes = (SELECT COALESCE(sum(length(body)), 0) FROM payloads)",
        "CREATE INDEX calls_to_survey ON calls (n) WHERE survey_due",
        # Only where it is still asked for, so that a long history is not rewritten.
        "UPDATE calls SET connection_id = connection WHERE paid OR NOT delivered OR state = 'unknown'",
        # A call enters it only as it ends, so the synced commit of its start has one page less to write.
        "DROP INDEX calls_undelivered",
        "CREATE INDEX calls_undelivered ON calls (finished_at) "
        "WHERE NOT delivered AND finished_at IS NOT NULL",
        "DROP INDEX calls_paid",
        "CREATE INDEX calls_paid ON calls (started_at) WHERE paid",
        # The search index starts empty, and is filled in the background: see `indexing`.
        "CREATE TABLE search_progress (version BIGINT NOT NULL, indexed_to BIGINT NOT NULL)",
        "INSERT INTO search_progress SELECT 0, COALESCE(min(n), 1) - 1 FROM calls",
        "CREATE TABLE search_backlog (n BIGINT NOT NULL, dropped BOOLEAN NOT NULL, PRIMARY KEY (n, dropped))",
        "CREATE TABLE search_texts (n {key}, text TEXT NOT NULL)",
        {
            "sqlite": """CREATE VIRTUAL TABLE search_index USING fts5 (
                text, content = search_texts, content_rowid = n,
                tokenize = 'trigram case_sensitive 1', detail = none, columnsize = 0)""",
            # The extension pg_trgm may be missing or forbidden, and what it indexes depends on the locale.
            "postgresql": """CREATE FUNCTION trigrams(text) RETURNS integer[]
                LANGUAGE sql IMMUTABLE STRICT COST 10000 AS $$
                SELECT array_agg(hashtext(a || b || c)) FROM unnest(
                    string_to_array($1, NULL), string_to_array(substr($1, 2), NULL),
                    string_to_array(substr($1, 3), NULL)) AS runs (a, b, c) WHERE c IS NOT NULL $$""",
        },
        {
            "sqlite": """CREATE TRIGGER search_text_added AFTER INSERT ON search_texts BEGIN
                INSERT INTO search_index (rowid, text) VALUES (new.n, new.text); END""",
            "postgresql": """CREATE INDEX search_index ON search_texts USING gin (trigrams(text))
                WITH (gin_pending_list_limit = 128)""",
        },
        {
            "sqlite": """CREATE TRIGGER search_text_removed AFTER DELETE ON search_texts BEGIN
                INSERT INTO search_index (search_index, rowid, text)
                VALUES ('delete', old.n, old.text); END""",
        },
    ),
    (
        "ALTER TABLE calls ADD COLUMN open_project TEXT",
        "ALTER TABLE calls ADD COLUMN in_doubt BOOLEAN NOT NULL DEFAULT FALSE",
        "ALTER TABLE calls ADD COLUMN held_if_doubted BOOLEAN NOT NULL DEFAULT FALSE",
        "ALTER TABLE calls ADD COLUMN past_doubt TEXT",
        "ALTER TABLE calls ADD COLUMN untold BOOLEAN NOT NULL DEFAULT FALSE",
        "ALTER TABLE calls ADD COLUMN alert BOOLEAN NOT NULL DEFAULT FALSE",
        "ALTER TABLE calls ADD COLUMN harm_seq BIGINT NOT NULL DEFAULT 0",
        "ALTER TABLE calls ADD COLUMN tame BOOLEAN NOT NULL DEFAULT FALSE",
        "ALTER TABLE calls ADD COLUMN harmless BOOLEAN NOT NULL DEFAULT FALSE",
        "ALTER TABLE calls ADD COLUMN checkpoint TEXT",
        "ALTER TABLE calls ADD COLUMN title TEXT",
        "ALTER TABLE calls ADD COLUMN undone_by TEXT",
        "ALTER TABLE calls ADD COLUMN partly_undone_by TEXT",
        "ALTER TABLE calls ADD COLUMN files TEXT",
        "ALTER TABLE calls ADD COLUMN price TEXT",
        "ALTER TABLE calls ADD COLUMN balance DOUBLE PRECISION",
        "ALTER TABLE calls ADD COLUMN jobs TEXT",
        "ALTER TABLE calls ADD COLUMN jobs_due BOOLEAN NOT NULL DEFAULT FALSE",
        "ALTER TABLE calls ADD COLUMN unkept_seq BIGINT NOT NULL DEFAULT 0",
        "CREATE INDEX calls_with_jobs ON calls (n) WHERE jobs IS NOT NULL",
        "CREATE INDEX calls_with_jobs_due ON calls (n) WHERE jobs_due",
        "CREATE INDEX calls_by_checkpoint ON calls (checkpoint) WHERE checkpoint IS NOT NULL",
        "ALTER TABLE payloads ADD COLUMN worth INTEGER NOT NULL DEFAULT 1",
        "UPDATE calls SET in_doubt = TRUE WHERE (paid AND reason = 'tool_error') "
        "OR (state = 'unknown' AND (inspection IS NULL OR NOT delivered))",
        "UPDATE calls SET held_if_doubted = TRUE WHERE paid AND finished_at IS NULL",
        "UPDATE calls SET untold = TRUE "
        "WHERE NOT delivered AND finished_at IS NOT NULL AND restores IS NOT NULL",
        "UPDATE payloads SET worth = 0 WHERE kind = 'last_survey'",
        "UPDATE payloads SET worth = 2 WHERE kind IN ('answer', 'late_answer') AND body IS NOT NULL "
        "AND call_id IN (SELECT id FROM calls WHERE paid)",
        "CREATE INDEX calls_in_doubt ON calls (fingerprint) WHERE in_doubt",
        "CREATE INDEX calls_with_news ON calls (n) WHERE untold OR alert",
        "CREATE INDEX calls_by_time ON calls (COALESCE(started_at, created_at)) WHERE effect <> 'read'",
        "CREATE INDEX payloads_spare ON payloads (call_id) WHERE worth = 0",
        # Texts are folded in another way, and gain notes and names. They are replaced in the background.
        "UPDATE search_progress SET version = version + 1, "
        "indexed_to = (SELECT COALESCE(min(n), 1) - 1 FROM calls)",
    ),
)
VERSION = len(MIGRATIONS)
# SQLite stores rows in the order of a key only when it is spelt INTEGER.
KEYS = {"sqlite": "INTEGER PRIMARY KEY", "postgresql": "BIGINT PRIMARY KEY"}


class OlderGateways(JournalError):
    """Other machines are using the journal in an older format. `last_seen` is their latest sign of life."""

    def __init__(self, leases: list[Row]) -> None:
        super().__init__(Message("upgrade.older_gateways", machines=tuple(name for name, _ in leases)))
        self.last_seen = max(seen_at for _, seen_at in leases)


def _check_no_older_gateway(engine: Engine, machine_id: str, lease_seconds: float) -> None:
    sql = (
        "SELECT name, seen_at FROM machines "
        "WHERE id <> ? AND seen_at > extract(epoch FROM clock_timestamp()) - ? ORDER BY name"
    )
    if leases := engine.run(sql, (machine_id, lease_seconds)):
        raise OlderGateways(leases)


def prepare(engine: Engine, may_create: bool, machine_id: str = "", lease_seconds: float = 0) -> str | None:
    """Bring the journal to this version and return its uid; `None` if it is empty and must stay so."""
    try:
        if engine.begin_schema():
            rows = engine.run("SELECT uid, version FROM project")
            if len(rows) != 1:
                raise JournalError(Message("journal.damaged"))
            uid, version = rows[0]
        elif may_create:
            uid, version = os.urandom(16).hex(), 0
        else:
            return None
        if version > VERSION:
            raise JournalError(Message("journal.newer", found=version, known=VERSION))
        if engine.shared and 0 < version < VERSION:
            _check_no_older_gateway(engine, machine_id, lease_seconds)
        for step in MIGRATIONS[version:]:
            for statement in step:
                sql = statement if isinstance(statement, str) else statement.get(engine.name)
                if sql:
                    engine.run(sql.format(key=KEYS[engine.name]))
        if version == 0:
            engine.run("INSERT INTO project (uid, version, seq) VALUES (?, ?, 0)", (uid, VERSION))
        elif version < VERSION:
            engine.run("UPDATE project SET version = ?", (VERSION,))
        engine.commit()
        return str(uid)
    finally:
        engine.rollback()
