SELECT pg_catalog.set_config('search_path', '', false);
CREATE SCHEMA ecluse_harbour_aa74f6fd;
CREATE TABLE ecluse_harbour_aa74f6fd.agents (
    name text NOT NULL,
    stopped boolean DEFAULT false NOT NULL,
    mode text,
    mode_base text,
    plan text DEFAULT '[]'::text NOT NULL,
    tokens bigint DEFAULT 0 NOT NULL
);
CREATE TABLE ecluse_harbour_aa74f6fd.calls (
    n bigint NOT NULL,
    id text NOT NULL,
    agent text NOT NULL,
    connection text NOT NULL,
    tool text NOT NULL,
    upstream_tool text NOT NULL,
    machine text NOT NULL,
    machine_id text NOT NULL,
    fingerprint text NOT NULL,
    asked_mode text NOT NULL,
    created_at double precision NOT NULL,
    operation text,
    inspect_with text NOT NULL,
    twin text,
    effect text NOT NULL,
    confirm boolean NOT NULL,
    locks boolean NOT NULL,
    paid boolean NOT NULL,
    why text NOT NULL,
    source text NOT NULL,
    tool_digest text NOT NULL,
    state text NOT NULL,
    reason text,
    detail text,
    hold text,
    started_at double precision,
    finished_at double precision,
    decision text,
    decided_by text,
    decided_at double precision,
    verified boolean NOT NULL,
    tokens bigint NOT NULL,
    operator_only boolean NOT NULL,
    unknown_seq bigint NOT NULL,
    inspection text,
    has_late_answer boolean NOT NULL,
    delivered boolean NOT NULL,
    cleared boolean NOT NULL,
    arguments text
);
CREATE TABLE ecluse_harbour_aa74f6fd.claims (
    target text NOT NULL,
    seq bigint NOT NULL,
    claimant text NOT NULL
);
CREATE TABLE ecluse_harbour_aa74f6fd.events (
    seq bigint NOT NULL,
    type text NOT NULL,
    subject text,
    state text,
    reason text
);
CREATE TABLE ecluse_harbour_aa74f6fd.imports (
    uid text NOT NULL,
    seq bigint NOT NULL,
    base bigint NOT NULL,
    finished_at double precision
);
CREATE TABLE ecluse_harbour_aa74f6fd.machines (
    id text NOT NULL,
    name text NOT NULL,
    seen_at double precision NOT NULL,
    connections text DEFAULT '[]'::text NOT NULL
);
CREATE TABLE ecluse_harbour_aa74f6fd.operators (
    name text NOT NULL,
    token_hash text NOT NULL,
    created_at double precision NOT NULL
);
CREATE TABLE ecluse_harbour_aa74f6fd.payloads (
    call_id text NOT NULL,
    kind text NOT NULL,
    body text
);
CREATE TABLE ecluse_harbour_aa74f6fd.project (
    uid text NOT NULL,
    version integer NOT NULL,
    seq bigint NOT NULL
);
INSERT INTO ecluse_harbour_aa74f6fd.agents VALUES ('bob', true, NULL, NULL, '[]', 6);
INSERT INTO ecluse_harbour_aa74f6fd.agents VALUES ('eve', false, NULL, NULL, '[]', 50);
INSERT INTO ecluse_harbour_aa74f6fd.agents VALUES ('cleo', false, 'plan', 'agent', '[]', 0);
INSERT INTO ecluse_harbour_aa74f6fd.agents VALUES ('ada', false, NULL, NULL, '[{"text":"Bâtir le quai","status":"done"}]', 26165);
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (14, '0xhta3nv39x7', 'ada', 'editor', 'editor_look', 'look', 'atelier', 'e85a65440a405ef0', 'ba84db41dcb35105a490a141dd139b9b', 'agent', 1798218307.9358044, NULL, '[]', NULL, 'read', false, false, false, 'The server marks it read-only.', 'annotation', '7ad0ae484279f17e', 'succeeded', NULL, NULL, NULL, 1798218307.9361963, 1798218307.9374158, NULL, NULL, NULL, false, 31, false, 0, NULL, false, true, true, '{}');
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (16, '0xhta39kz1gm', 'ada', 'shop', 'shop_build', 'build', 'atelier', 'e85a65440a405ef0', 'bdbbea39b787dd7b7fdd1db1e62b3a43', 'agent', 1798218307.9471538, NULL, '[]', NULL, 'mutating', false, true, false, 'Nothing says that it only reads.', 'default', '001cb1b667b456a7', 'unknown', 'cut', 'The server stopped with exit code 3.', NULL, 1798218307.947847, 1798218308.004868, NULL, NULL, NULL, false, 11, false, 17, '{"by": "Ma\u00eblle", "role": "operator", "outcome": "not_applied", "note": "I looked at the level.", "at": 1798218308.023404}', false, true, false, '{"what":"crane","do":{"die":true}}');
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (21, '0xhta4xcts41', 'ada', 'shop', 'shop_buy', 'buy', 'atelier', 'e85a65440a405ef0', '4ce192a2f3106da95319050910b9b3b7', 'agent', 1798218308.3255167, NULL, '[]', NULL, 'mutating', false, true, true, 'Nothing says that it only reads.', 'default', 'f444da44c7206e40', 'succeeded', NULL, NULL, NULL, 1798218308.326501, 1798218308.329985, NULL, NULL, NULL, false, 34, false, 0, NULL, false, true, false, '{"what":"statue"}');
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (23, '0xhta4h5pgqe', 'ada', 'shop', 'shop_build', 'build', 'atelier', 'e85a65440a405ef0', '9060024511d07763962cd14ae00846c6', 'agent', 1798218308.3362203, NULL, '[]', NULL, 'mutating', false, true, false, 'Nothing says that it only reads.', 'default', '001cb1b667b456a7', 'succeeded', NULL, NULL, NULL, 1798218308.337201, 1798218308.344896, NULL, NULL, NULL, false, 26045, false, 0, NULL, false, true, false, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (25, '0xhta44yj8av', 'ada', 'shop', 'shop_build', 'build', 'atelier', 'e85a65440a405ef0', '8eec03cb37d511c2b79b4306c2c3d488', 'agent', 1798218308.3515713, NULL, '[]', NULL, 'mutating', false, true, false, 'Nothing says that it only reads.', 'default', '001cb1b667b456a7', 'failed', 'tool_error', NULL, NULL, 1798218308.352227, 1798218308.355671, NULL, NULL, NULL, false, 44, false, 0, NULL, false, true, false, '{"do":{"text":"Pas de place","is_error":true}}');
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (27, '0xhta4rqdzy8', 'bob', 'editor', 'editor_build', 'build', 'atelier', 'e85a65440a405ef0', 'abc13d887a8256559183a07c4f321bd4', 'agent', 1798218308.3618414, NULL, '[]', NULL, 'mutating', true, true, false, 'Nothing says that it only reads.', 'default', '001cb1b667b456a7', 'refused', 'denied', NULL, 'confirm', NULL, 1798218308.389411, 'refused', 'Maëlle', 1798218308.389411, false, 6, false, 0, NULL, false, false, false, '{"what":"wall"}');
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (30, '0xhta4cg9qhn', 'eve', 'shop', 'shop_build', 'build', 'atelier', 'e85a65440a405ef0', 'b089916d303449196d4b3ca3b8a6c497', 'agent', 1798218308.3934586, NULL, '[]', NULL, 'mutating', false, true, false, 'Nothing says that it only reads.', 'default', '001cb1b667b456a7', 'succeeded', NULL, NULL, NULL, 1798218308.394105, 1798218308.448491, NULL, NULL, NULL, false, 50, false, 0, NULL, false, false, false, '{"what":"quay","do":{"until":"latch","text":"The quay is built."}}');
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (34, '0xhta4m216rf', 'eve', 'editor', 'editor_build', 'build', 'atelier', 'e85a65440a405ef0', '6895e53afc81d9f839849d4bc8da5ee0', 'agent', 1798218308.4820037, NULL, '[]', NULL, 'mutating', true, true, false, 'Nothing says that it only reads.', 'default', '001cb1b667b456a7', 'queued', NULL, NULL, 'confirm', NULL, NULL, 'approved', 'Maëlle', 1798218308.5371, false, 7, false, 0, NULL, false, false, false, '{"what":"tower"}');
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (36, '0xhta47twybw', 'eve', 'editor', 'editor_build', 'build', 'atelier', 'e85a65440a405ef0', '6696f164c0efb6b730abe49a6c75614b', 'agent', 1798218308.5399513, NULL, '[]', NULL, 'mutating', true, true, false, 'Nothing says that it only reads.', 'default', '001cb1b667b456a7', 'awaiting_approval', NULL, NULL, 'confirm', NULL, NULL, NULL, NULL, NULL, false, 7, false, 0, NULL, false, false, false, '{"what":"jetée"}');
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (1, 'agent', 'ada', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (2, 'agent', 'bob', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (3, 'agent', 'cleo', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (4, 'agent', 'eve', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (5, 'connection', 'editor', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (6, 'connection', 'editor', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (7, 'connection', 'shop', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (8, 'connection', 'shop', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (9, 'connection', 'shop', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (10, 'connection', 'editor', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (11, 'connection', 'editor', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (12, 'connection', 'editor', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (13, 'operator', 'Maëlle', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (14, 'call', '0xhta3nv39x7', 'succeeded', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (15, 'cleared', NULL, NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (16, 'call', '0xhta39kz1gm', 'running', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (17, 'call', '0xhta39kz1gm', 'unknown', 'cut');
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (18, 'connection', 'shop', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (19, 'call', '0xhta39kz1gm', 'unknown', 'cut');
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (20, 'connection', 'shop', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (21, 'call', '0xhta4xcts41', 'running', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (22, 'call', '0xhta4xcts41', 'succeeded', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (23, 'call', '0xhta4h5pgqe', 'running', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (24, 'call', '0xhta4h5pgqe', 'succeeded', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (25, 'call', '0xhta44yj8av', 'running', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (26, 'call', '0xhta44yj8av', 'failed', 'tool_error');
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (27, 'call', '0xhta4rqdzy8', 'awaiting_approval', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (28, 'call', '0xhta4rqdzy8', 'refused', 'denied');
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (29, 'agent', 'bob', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (30, 'call', '0xhta4cg9qhn', 'running', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (31, 'call', '0xhta4cg9qhn', 'succeeded', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (32, 'agent', 'cleo', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (33, 'agent', 'ada', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (34, 'call', '0xhta4m216rf', 'awaiting_approval', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (35, 'call', '0xhta4m216rf', 'queued', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (36, 'call', '0xhta47twybw', 'awaiting_approval', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.machines VALUES ('e85a65440a405ef0', 'atelier', 1798218308.848769, '[{"name": "editor", "state": "ready"}, {"name": "shop", "state": "ready"}]');
INSERT INTO ecluse_harbour_aa74f6fd.operators VALUES ('Maëlle', '11b6d091a7ec82920178ef14762f53221cd9d2627706dc29f307035d1445d920', 1798218307.920073);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xhta3nv39x7', 'answer', '{"jsonrpc": "2.0", "id": 1144344373, "result": {"content": [{"type": "text", "text": "done"}], "isError": false}}');
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xhta4xcts41', 'answer', '{"jsonrpc": "2.0", "id": 1317837027, "result": {"content": [{"type": "text", "text": "done"}], "isError": false}}');
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xhta4h5pgqe', 'answer', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xhta4h5pgqe', 'arguments', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xhta44yj8av', 'answer', '{"jsonrpc": "2.0", "id": 1317837029, "result": {"content": [{"type": "text", "text": "Pas de place"}], "isError": true}}');
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xhta4cg9qhn', 'answer', '{"jsonrpc": "2.0", "id": 1317837030, "result": {"content": [{"type": "text", "text": "The quay is built."}], "isError": false}}');
INSERT INTO ecluse_harbour_aa74f6fd.project VALUES ('221bd7cd03fab9009a1447aeddee91c4', 1, 36);
ALTER TABLE ONLY ecluse_harbour_aa74f6fd.agents
    ADD CONSTRAINT agents_pkey PRIMARY KEY (name);
ALTER TABLE ONLY ecluse_harbour_aa74f6fd.calls
    ADD CONSTRAINT calls_id_key UNIQUE (id);
ALTER TABLE ONLY ecluse_harbour_aa74f6fd.calls
    ADD CONSTRAINT calls_pkey PRIMARY KEY (n);
ALTER TABLE ONLY ecluse_harbour_aa74f6fd.claims
    ADD CONSTRAINT claims_pkey PRIMARY KEY (target, seq);
ALTER TABLE ONLY ecluse_harbour_aa74f6fd.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY ecluse_harbour_aa74f6fd.imports
    ADD CONSTRAINT imports_pkey PRIMARY KEY (uid, seq);
ALTER TABLE ONLY ecluse_harbour_aa74f6fd.machines
    ADD CONSTRAINT machines_pkey PRIMARY KEY (id);
ALTER TABLE ONLY ecluse_harbour_aa74f6fd.operators
    ADD CONSTRAINT operators_pkey PRIMARY KEY (name);
ALTER TABLE ONLY ecluse_harbour_aa74f6fd.payloads
    ADD CONSTRAINT payloads_pkey PRIMARY KEY (call_id, kind);
CREATE INDEX calls_by_state ON ecluse_harbour_aa74f6fd.calls USING btree (state, n);
CREATE INDEX calls_paid ON ecluse_harbour_aa74f6fd.calls USING btree (connection, started_at) WHERE paid;
CREATE INDEX calls_shown ON ecluse_harbour_aa74f6fd.calls USING btree (n) WHERE (NOT cleared);
CREATE INDEX calls_shown_by_agent ON ecluse_harbour_aa74f6fd.calls USING btree (agent, n) WHERE (NOT cleared);
CREATE INDEX calls_undelivered ON ecluse_harbour_aa74f6fd.calls USING btree (finished_at) WHERE (NOT delivered);
