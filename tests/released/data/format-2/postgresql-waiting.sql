SELECT pg_catalog.set_config('search_path', '', false);
CREATE SCHEMA ecluse_harbour_aa74f6fd;
CREATE FUNCTION ecluse_harbour_aa74f6fd.trigrams(text) RETURNS integer[]
    LANGUAGE sql IMMUTABLE STRICT COST 10000
    AS $_$
                SELECT array_agg(hashtext(a || b || c)) FROM unnest(
                    string_to_array($1, NULL), string_to_array(substr($1, 2), NULL),
                    string_to_array(substr($1, 3), NULL)) AS runs (a, b, c) WHERE c IS NOT NULL $_$;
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
    arguments text,
    connection_id text DEFAULT ''::text NOT NULL,
    destination text DEFAULT ''::text NOT NULL,
    version bigint DEFAULT 0 NOT NULL,
    late_success boolean DEFAULT false NOT NULL,
    late_seq bigint DEFAULT 0 NOT NULL,
    start_seq bigint DEFAULT 0 NOT NULL,
    resends boolean DEFAULT false NOT NULL,
    evidence text,
    removes boolean DEFAULT false NOT NULL,
    survey_due boolean DEFAULT false NOT NULL,
    confirm_risky boolean DEFAULT false NOT NULL,
    marks text DEFAULT '[]'::text NOT NULL,
    script_argument text,
    note text,
    restorable boolean DEFAULT false NOT NULL,
    no_way_back text,
    restores text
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
    body text,
    size bigint
);
CREATE TABLE ecluse_harbour_aa74f6fd.project (
    uid text NOT NULL,
    version integer NOT NULL,
    seq bigint NOT NULL,
    payload_bytes bigint DEFAULT 0 NOT NULL
);
CREATE TABLE ecluse_harbour_aa74f6fd.search_backlog (
    n bigint NOT NULL,
    dropped boolean NOT NULL
);
CREATE TABLE ecluse_harbour_aa74f6fd.search_progress (
    version bigint NOT NULL,
    indexed_to bigint NOT NULL
);
CREATE TABLE ecluse_harbour_aa74f6fd.search_texts (
    n bigint NOT NULL,
    text text NOT NULL
);
INSERT INTO ecluse_harbour_aa74f6fd.agents VALUES ('bob', true, NULL, NULL, '[]', 6);
INSERT INTO ecluse_harbour_aa74f6fd.agents VALUES ('eve', false, NULL, NULL, '[]', 50);
INSERT INTO ecluse_harbour_aa74f6fd.agents VALUES ('cleo', false, 'plan', 'agent', '[]', 0);
INSERT INTO ecluse_harbour_aa74f6fd.agents VALUES ('ada', false, NULL, NULL, '[{"text":"Bâtir le quai","status":"done"}]', 26165);
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (14, '0xxxqkr38g53', 'ada', 'editor', 'editor_look', 'look', 'atelier', '0b89279bdf77d9f7', 'ba84db41dcb35105a490a141dd139b9b', 'agent', 1798615027.734525, NULL, '[]', NULL, 'read', false, false, false, '{"code":"classify.read_only_hint","params":{}}', 'annotation', '7ad0ae484279f17e', 'succeeded', NULL, NULL, NULL, 1798615027.7351992, 1798615027.7378407, NULL, NULL, NULL, false, 31, false, 0, NULL, false, true, true, '{}', 'editor', 'a402f6e9444d3c18', 3, false, 0, 13, false, NULL, false, false, false, '[]', NULL, NULL, false, NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (16, '0xxxqkbw47rg', 'ada', 'shop', 'shop_build', 'build', 'atelier', '0b89279bdf77d9f7', 'bdbbea39b787dd7b7fdd1db1e62b3a43', 'agent', 1798615027.786552, NULL, '[]', NULL, 'mutating', false, true, false, '{"code":"classify.unclassified","params":{}}', 'default', '001cb1b667b456a7', 'unknown', 'cut', '{"code":"connection.exited","params":{"status":3}}', NULL, 1798615027.794527, 1798615027.858715, NULL, NULL, NULL, false, 11, false, 17, '{"by": "Ma\u00eblle", "role": "operator", "outcome": "not_applied", "note": "I looked at the level.", "at": 1798615027.942188}', false, true, false, '{"what":"crane","do":{"die":true}}', 'shop', 'c091b3aa05c271f5', 4, false, 0, 15, false, NULL, false, false, false, '[]', NULL, NULL, false, '{"code":"restore.unsupported","params":{}}', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (21, '0xxxqmzmzzbx', 'ada', 'shop', 'shop_buy', 'buy', 'atelier', '0b89279bdf77d9f7', '4ce192a2f3106da95319050910b9b3b7', 'agent', 1798615028.3216155, NULL, '[]', NULL, 'mutating', false, true, true, '{"code":"classify.rule_mutating","params":{"rule":"buy"}}', 'rule', 'f444da44c7206e40', 'succeeded', NULL, NULL, NULL, 1798615028.32943, 1798615028.338708, NULL, NULL, NULL, false, 34, false, 0, NULL, false, true, false, '{"what":"statue"}', 'shop', 'c091b3aa05c271f5', 3, false, 0, 20, false, NULL, false, false, false, '[]', NULL, NULL, false, '{"code":"restore.paid","params":{}}', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (23, '0xxxqmkdvpza', 'ada', 'shop', 'shop_build', 'build', 'atelier', '0b89279bdf77d9f7', '9060024511d07763962cd14ae00846c6', 'agent', 1798615028.3547657, NULL, '[]', NULL, 'mutating', false, true, false, '{"code":"classify.unclassified","params":{}}', 'default', '001cb1b667b456a7', 'succeeded', NULL, NULL, NULL, 1798615028.361761, 1798615028.386021, NULL, NULL, NULL, false, 26045, false, 0, NULL, false, true, false, NULL, 'shop', 'c091b3aa05c271f5', 3, false, 0, 22, false, NULL, false, false, false, '[]', NULL, NULL, false, '{"code":"restore.unsupported","params":{}}', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (25, '0xxxqm76qejq', 'ada', 'shop', 'shop_build', 'build', 'atelier', '0b89279bdf77d9f7', '8eec03cb37d511c2b79b4306c2c3d488', 'agent', 1798615028.3983538, NULL, '[]', NULL, 'mutating', false, true, false, '{"code":"classify.unclassified","params":{}}', 'default', '001cb1b667b456a7', 'failed', 'tool_error', NULL, NULL, 1798615028.404605, 1798615028.415179, NULL, NULL, NULL, false, 44, false, 0, NULL, false, true, false, '{"do":{"text":"Pas de place","is_error":true}}', 'shop', 'c091b3aa05c271f5', 3, false, 0, 24, false, NULL, false, false, false, '[]', NULL, NULL, false, '{"code":"restore.unsupported","params":{}}', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (27, '0xxxqmtzk664', 'bob', 'editor', 'editor_build', 'build', 'atelier', '0b89279bdf77d9f7', 'abc13d887a8256559183a07c4f321bd4', 'agent', 1798615028.4473279, NULL, '[]', NULL, 'mutating', true, true, false, '{"code":"classify.unclassified","params":{}}', 'default', '001cb1b667b456a7', 'refused', 'denied', NULL, 'confirm', NULL, 1798615028.49868, 'refused', 'Maëlle', 1798615028.49868, false, 6, false, 0, NULL, false, true, false, '{"what":"wall"}', 'editor', 'a402f6e9444d3c18', 2, false, 0, 0, false, NULL, false, false, false, '[]', NULL, NULL, false, NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (30, '0xxxqmerexsh', 'eve', 'shop', 'shop_build', 'build', 'atelier', '0b89279bdf77d9f7', 'b089916d303449196d4b3ca3b8a6c497', 'agent', 1798615028.5119348, NULL, '[]', NULL, 'mutating', false, true, false, '{"code":"classify.unclassified","params":{}}', 'default', '001cb1b667b456a7', 'succeeded', NULL, NULL, NULL, 1798615028.513772, 1798615028.584286, NULL, NULL, NULL, false, 50, false, 0, NULL, false, false, false, '{"what":"quay","do":{"until":"latch","text":"The quay is built."}}', 'shop', 'c091b3aa05c271f5', 3, false, 0, 29, false, NULL, false, false, false, '[]', NULL, NULL, false, '{"code":"restore.unsupported","params":{}}', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (34, '0xxxqmpa6d0b', 'eve', 'editor', 'editor_build', 'build', 'atelier', '0b89279bdf77d9f7', '6895e53afc81d9f839849d4bc8da5ee0', 'agent', 1798615028.6809661, NULL, '[]', NULL, 'mutating', true, true, false, '{"code":"classify.unclassified","params":{}}', 'default', '001cb1b667b456a7', 'queued', NULL, NULL, 'confirm', NULL, NULL, 'approved', 'Maëlle', 1798615028.757624, false, 7, false, 0, NULL, false, false, false, '{"what":"tower"}', 'editor', 'a402f6e9444d3c18', 2, false, 0, 0, false, NULL, false, false, false, '[]', NULL, NULL, false, '{"code":"restore.unsupported","params":{}}', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (36, '0xxxqma324kr', 'eve', 'editor', 'editor_build', 'build', 'atelier', '0b89279bdf77d9f7', '6696f164c0efb6b730abe49a6c75614b', 'agent', 1798615028.7688763, NULL, '[]', NULL, 'mutating', true, true, false, '{"code":"classify.unclassified","params":{}}', 'default', '001cb1b667b456a7', 'awaiting_approval', NULL, NULL, 'confirm', NULL, NULL, NULL, NULL, NULL, false, 7, false, 0, NULL, false, false, false, '{"what":"jetée"}', 'editor', 'a402f6e9444d3c18', 1, false, 0, 0, false, NULL, false, false, false, '[]', NULL, NULL, false, '{"code":"restore.unsupported","params":{}}', NULL);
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
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (14, 'call', '0xxxqkr38g53', 'succeeded', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (15, 'cleared', NULL, NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (16, 'call', '0xxxqkbw47rg', 'running', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (17, 'call', '0xxxqkbw47rg', 'unknown', 'cut');
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (18, 'connection', 'shop', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (19, 'call', '0xxxqkbw47rg', 'unknown', 'cut');
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (20, 'connection', 'shop', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (21, 'call', '0xxxqmzmzzbx', 'running', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (22, 'call', '0xxxqmzmzzbx', 'succeeded', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (23, 'call', '0xxxqmkdvpza', 'running', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (24, 'call', '0xxxqmkdvpza', 'succeeded', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (25, 'call', '0xxxqm76qejq', 'running', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (26, 'call', '0xxxqm76qejq', 'failed', 'tool_error');
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (27, 'call', '0xxxqmtzk664', 'awaiting_approval', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (28, 'call', '0xxxqmtzk664', 'refused', 'denied');
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (29, 'agent', 'bob', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (30, 'call', '0xxxqmerexsh', 'running', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (31, 'call', '0xxxqmerexsh', 'succeeded', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (32, 'agent', 'cleo', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (33, 'agent', 'ada', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (34, 'call', '0xxxqmpa6d0b', 'awaiting_approval', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (35, 'call', '0xxxqmpa6d0b', 'queued', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (36, 'call', '0xxxqma324kr', 'awaiting_approval', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.machines VALUES ('0b89279bdf77d9f7', 'atelier', 1798615029.462228, '[{"name": "editor", "state": "ready", "health": "ready"}, {"name": "shop", "state": "ready", "health": "ready"}]');
INSERT INTO ecluse_harbour_aa74f6fd.operators VALUES ('Maëlle', '0e2e6eb6fb9f9ebfa5f5059aa46f5bd22ec70e2e7b5a1f7457873198d91d07b4', 1798615027.675218);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxqkr38g53', 'answer', '{"jsonrpc": "2.0", "id": 1207984057, "result": {"content": [{"type": "text", "text": "done"}], "isError": false}}', 113);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxqmzmzzbx', 'answer', '{"jsonrpc": "2.0", "id": 1213479375, "result": {"content": [{"type": "text", "text": "done"}], "isError": false}}', 113);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxqmkdvpza', 'answer', NULL, 100135);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxqmkdvpza', 'arguments', NULL, 120039);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxqm76qejq', 'answer', '{"jsonrpc": "2.0", "id": 1213479377, "result": {"content": [{"type": "text", "text": "Pas de place"}], "isError": true}}', 120);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxqmerexsh', 'answer', '{"jsonrpc": "2.0", "id": 1213479378, "result": {"content": [{"type": "text", "text": "The quay is built."}], "isError": false}}', 127);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxqmkdvpza', 'indexed', '', 2594);
INSERT INTO ecluse_harbour_aa74f6fd.project VALUES ('ae18e434dabf3e7b5cd59b6bd36df28a', 2, 36, 223241);
INSERT INTO ecluse_harbour_aa74f6fd.search_progress VALUES (2, 36);
INSERT INTO ecluse_harbour_aa74f6fd.search_texts VALUES (14, 'ada
0xxxqkr38g53 editor_look  {}');
INSERT INTO ecluse_harbour_aa74f6fd.search_texts VALUES (16, 'ada
0xxxqkbw47rg shop_build  {"what":"crane","do":{"die":true}}');
INSERT INTO ecluse_harbour_aa74f6fd.search_texts VALUES (21, 'ada
0xxxqmzmzzbx shop_buy  {"what":"statue"}');
INSERT INTO ecluse_harbour_aa74f6fd.search_texts VALUES (25, 'ada
0xxxqm76qejq shop_build  {"do":{"text":"pas de place","is_error":true}}');
INSERT INTO ecluse_harbour_aa74f6fd.search_texts VALUES (27, 'bob
0xxxqmtzk664 editor_build  {"what":"wall"}');
INSERT INTO ecluse_harbour_aa74f6fd.search_texts VALUES (30, 'eve
0xxxqmerexsh shop_build  {"what":"quay","do":{"until":"latch","text":"the quay is built."}}');
INSERT INTO ecluse_harbour_aa74f6fd.search_texts VALUES (34, 'eve
0xxxqmpa6d0b editor_build  {"what":"tower"}');
INSERT INTO ecluse_harbour_aa74f6fd.search_texts VALUES (36, 'eve
0xxxqma324kr editor_build  {"what":"jetée"}');
INSERT INTO ecluse_harbour_aa74f6fd.search_texts VALUES (23, 'ada
0xxxqmkdvpza shop_build  {"what":"pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé pavé","do":{"image_bytes":100000}}');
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
ALTER TABLE ONLY ecluse_harbour_aa74f6fd.search_backlog
    ADD CONSTRAINT search_backlog_pkey PRIMARY KEY (n, dropped);
ALTER TABLE ONLY ecluse_harbour_aa74f6fd.search_texts
    ADD CONSTRAINT search_texts_pkey PRIMARY KEY (n);
CREATE INDEX calls_by_state ON ecluse_harbour_aa74f6fd.calls USING btree (state, n);
CREATE INDEX calls_paid ON ecluse_harbour_aa74f6fd.calls USING btree (started_at) WHERE paid;
CREATE INDEX calls_shown ON ecluse_harbour_aa74f6fd.calls USING btree (n) WHERE (NOT cleared);
CREATE INDEX calls_shown_by_agent ON ecluse_harbour_aa74f6fd.calls USING btree (agent, n) WHERE (NOT cleared);
CREATE INDEX calls_to_survey ON ecluse_harbour_aa74f6fd.calls USING btree (n) WHERE survey_due;
CREATE INDEX calls_undelivered ON ecluse_harbour_aa74f6fd.calls USING btree (finished_at) WHERE ((NOT delivered) AND (finished_at IS NOT NULL));
CREATE INDEX search_index ON ecluse_harbour_aa74f6fd.search_texts USING gin (ecluse_harbour_aa74f6fd.trigrams(text)) WITH (gin_pending_list_limit='128');
