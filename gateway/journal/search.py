"""Finds calls by pieces of their text, with the database's own index of three-character runs.

The index is filled later, off the calls' path (`indexing`). So a search looks in three places: the calls
that came since, those that wait in `search_backlog`, and the index for all the rest.
"""

import json
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from itertools import chain, islice
from typing import Any, NamedTuple

from ..core.calls import Call
from ..core.evidence import KINDS, Evidence, Files
from .payloads import INLINE_BYTES
from .records import Filters, Records

ROWS_AT_ONCE = 200
# Of arguments too large for the journal, the start of each text and list is searched: enough for a path.
OUTLINE_CHARACTERS, OUTLINE_ITEMS, OUTLINE_DEPTH = 1024, 50, 8
# These narrow a search as well as more would.
MOST_TRIGRAMS = 32
# PostgreSQL's index gives every match, in no order. A common word fills its page among the latest events.
RECENT_EVENTS = 4000
ACCENTS = re.compile("[\u0300-\u036f]")
AS_TYPED = str.maketrans({"œ": "oe", "æ": "ae", "’": "'", "\0": "␀"})
IN_BACKLOG = "n IN (SELECT n FROM search_backlog)"


class Source(NamedTuple):
    """What a call's text is made from. Large `arguments` are cut short here, or absent."""

    n: int
    id: str
    agent: str
    tool: str
    operation: str | None
    arguments: str | None
    has_file: bool
    note: str | None
    inspection: str | None
    evidence: str | None
    files: str | None
    title: str | None

    @property
    def is_large(self) -> bool:
        return bool(self.has_file) or len(self.arguments or "") > INLINE_BYTES


def sources(records: Records, where: str, params: list[Any]) -> list[Source]:
    has_file = (
        "arguments IS NULL AND EXISTS (SELECT 1 FROM payloads WHERE call_id = id AND kind = 'arguments')"
    )
    columns = f"n, id, agent, tool, operation, substr(arguments, 1, {INLINE_BYTES + 1}), {has_file}"
    columns += ", note, inspection, evidence, files, title"
    rows = records.query(f"SELECT {columns} FROM calls WHERE {where} LIMIT {ROWS_AT_ONCE}", params)
    return [Source._make(row) for row in rows]


def text_of(records: Records, source: Source, in_memory: Mapping[str, Call]) -> str:
    arguments = _large_arguments(records, source.id, in_memory) if source.is_large else source.arguments
    inspection = json.loads(source.inspection or "{}")
    notes = (source.note, inspection.get("note"), inspection.get("earlier", {}).get("note"))
    parts = Evidence.from_stored(source.evidence).parts if source.evidence else ()
    if source.files:
        files = Files(*json.loads(source.files))
        parts += (files.part, files._replace(labels={}).part) if files.labels else (files.part,)
    names = (name for part in parts for kind in KINDS for name in part.names[kind])
    texts = (source.agent, source.id, source.tool, source.operation, source.title, arguments, *notes, *names)
    return _folded(" ".join(filter(None, texts)))


def _large_arguments(records: Records, call_id: str, in_memory: Mapping[str, Call]) -> str | None:
    """Whole while the call is open, then in outline."""
    call = in_memory.get(call_id) or records.call(call_id)
    if call and call.arguments:
        return call.arguments
    try:
        kept = json.loads(records.payloads(call_id, ["arguments"]).get("arguments") or b"")
    except (ValueError, RecursionError):  # The file is gone, damaged, or on another machine.
        return None
    outline = _outline(kept, OUTLINE_DEPTH)
    return json.dumps(outline, ensure_ascii=False, separators=(",", ":"))[:INLINE_BYTES]


def _outline(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return value[:OUTLINE_CHARACTERS]
    if not isinstance(value, dict | list):
        return value
    if not depth:
        return None
    if isinstance(value, list):
        return [_outline(item, depth - 1) for item in value[:OUTLINE_ITEMS]]
    # Plain values go first, so that the path of a write is not cut off behind its data.
    members = sorted(value.items(), key=lambda member: isinstance(member[1], dict | list))
    return {key: _outline(item, depth - 1) for key, item in members}


def _folded(text: str) -> str:
    """Neither database knows the case or the accents of every alphabet."""
    return ACCENTS.sub("", unicodedata.normalize("NFD", text).casefold()).translate(AS_TYPED)


class Search:
    def __init__(self, records: Records, text: str, filters: Filters, in_memory: Mapping[str, Call]) -> None:
        self._records, self._in_memory = records, in_memory
        self._tests, self._params = filters.as_sql()
        # A call matches if it has every word, in one of its spellings: arguments are kept as JSON, where a
        # backslash or a quote is escaped.
        words = dict.fromkeys(_folded(text).split() or [""])
        self._words = [sorted({word, json.dumps(word, ensure_ascii=False)[1:-1]}) for word in words]

    def newest(self, limit: int) -> list[int]:
        """The `n` of the matches. A call only moves towards the index, so this order misses none."""
        ((indexed_to,),) = self._records.query("SELECT indexed_to FROM search_progress")
        found = set(islice(self._scan(f"n > {indexed_to}"), limit))
        if len(found) < limit:
            found.update(islice(self._scan(IN_BACKLOG), limit))
            found.update(self._in_index(indexed_to, limit))
        return sorted(found, reverse=True)[:limit]

    def _scan(self, among: str) -> Iterator[int]:
        older = "TRUE"
        while True:
            where = f"{among} AND {older} AND {self._tests} ORDER BY n DESC"
            page = sources(self._records, where, self._params)
            for source in page:
                text = text_of(self._records, source, self._in_memory)
                if all(any(spelling in text for spelling in word) for word in self._words):
                    yield source.n
            if len(page) < ROWS_AT_ONCE:
                return
            older = f"n < {page[-1].n}"

    def _in_index(self, indexed_to: int, limit: int) -> list[int]:
        indexed = [word for word in self._words if min(map(len, word)) >= 3]
        if not indexed:
            return self._among("SELECT n, text FROM search_texts", [], limit)
        if self._records.engine_name == "sqlite":
            sql = "SELECT rowid AS n, text FROM search_index WHERE search_index MATCH ?"
            return self._among(sql, [_every(indexed, _fts_query)], limit)
        sql = "SELECT n, text FROM search_texts WHERE n > ?"
        if len(recent := self._among(sql, [indexed_to - RECENT_EVENTS], limit)) == limit:
            return recent
        # OFFSET keeps the planner from walking the whole history in order, in the hope of early matches.
        holds = _every(indexed, lambda _: "trigrams(text) @> trigrams(?)")
        return self._among(
            f"SELECT n, text FROM search_texts WHERE {holds} OFFSET 0", [*chain(*indexed)], limit
        )

    def _among(self, candidates: str, params: list[Any], limit: int) -> list[int]:
        """The index knows which runs a text has, but not their order, so the text is checked too."""
        position = "instr" if self._records.engine_name == "sqlite" else "strpos"
        contains = _every(self._words, lambda _: f"{position}(text, ?) > 0")
        # A subquery, since as a join the planner could start from the calls, and read them all.
        is_wanted = f"SELECT {self._tests} AND NOT {IN_BACKLOG} FROM calls WHERE n = found.n"
        sql = (
            f"SELECT n FROM (SELECT n FROM ({candidates}) AS candidates WHERE {contains} "
            f"{self._in_order}) AS found WHERE ({is_wanted}) ORDER BY n DESC LIMIT ?"
        )
        return [n for (n,) in self._records.query(sql, [*params, *chain(*self._words), *self._params, limit])]

    @property
    def _in_order(self) -> str:
        """PostgreSQL would otherwise look up the call of every match before it sorts them."""
        return "" if self._records.engine_name == "sqlite" else "ORDER BY n DESC OFFSET 0"


def _every(words: list[list[str]], test: Callable[[str], str]) -> str:
    return " AND ".join(f"({' OR '.join(map(test, spellings))})" for spellings in words)


def _fts_query(text: str) -> str:
    trigrams = list(dict.fromkeys(text[start : start + 3] for start in range(len(text) - 2)))
    spread = trigrams[::-1][:: 1 + len(trigrams) // MOST_TRIGRAMS]
    quoted = ('"' + trigram.replace('"', '""') + '"' for trigram in spread)
    return f"({' AND '.join(quoted)})"
