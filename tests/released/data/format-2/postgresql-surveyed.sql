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
INSERT INTO ecluse_harbour_aa74f6fd.agents VALUES ('bob', false, NULL, NULL, '[]', 0);
INSERT INTO ecluse_harbour_aa74f6fd.agents VALUES ('eve', false, NULL, NULL, '[]', 50);
INSERT INTO ecluse_harbour_aa74f6fd.agents VALUES ('ada', false, NULL, NULL, '[]', 588);
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (10, '0xxxq54nc1sb', 'ada', 'files', 'fs_read', 'fs_read', 'atelier', '8070c557a7afd74c', 'a1b6597ccf3fbdfa19793cc6a51ee3a2', 'agent', 1798615013.337313, NULL, '[]', NULL, 'read', false, false, false, '{"code":"connector.reads_files","params":{}}', 'connector', 'ca796ec38f9661a9', 'succeeded', NULL, NULL, NULL, 1798615013.3381774, 1798615013.3419173, NULL, NULL, NULL, false, 61, false, 0, NULL, false, true, false, '{"path":"quai.verse"}', 'files', '1a832b0b3dc9eb9a', 3, false, 0, 9, false, NULL, false, false, false, '[]', NULL, NULL, false, NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (11, '0xxxq5re7scr', 'ada', 'files', 'fs_write', 'fs_write', 'atelier', '8070c557a7afd74c', '72aaf049c8af8a1d85c42b5ab55b28df', 'agent', 1798615013.3456964, NULL, '["fs_read","fs_list"]', NULL, 'mutating', false, true, false, '{"code":"connector.writes_project_file","params":{}}', 'connector', 'e5701db03970a3d1', 'succeeded', NULL, NULL, NULL, 1798615013.384837, 1798615013.41078, NULL, NULL, NULL, true, 61, false, 0, NULL, false, true, false, '{"path":"quai.verse","content":"Speed := 2\n","version":"964b3bcf3a9e7ae3"}', 'files', '1a832b0b3dc9eb9a', 3, false, 0, 11, false, NULL, false, false, false, '[]', NULL, NULL, true, NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (14, '0xxxq5c73h05', 'ada', 'files', 'fs_read', 'fs_read', 'atelier', '8070c557a7afd74c', 'd722a9d34c15e58f2fd797b5a5c1c34d', 'agent', 1798615013.4293365, NULL, '[]', NULL, 'read', false, false, false, '{"code":"connector.reads_files","params":{}}', 'connector', 'ca796ec38f9661a9', 'succeeded', NULL, NULL, NULL, 1798615013.4371696, 1798615013.4421678, NULL, NULL, NULL, false, 61, false, 0, NULL, false, true, false, '{"path":"phare.verse"}', 'files', '1a832b0b3dc9eb9a', 3, false, 0, 13, false, NULL, false, false, false, '[]', NULL, NULL, false, NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (15, '0xxxq5zzz8kj', 'ada', 'files', 'fs_write', 'fs_write', 'atelier', '8070c557a7afd74c', '2536794d38eb6c17adc967dd98738a17', 'agent', 1798615013.4472713, NULL, '["fs_read","fs_list"]', NULL, 'mutating', false, true, false, '{"code":"connector.writes_project_file","params":{}}', 'connector', 'e5701db03970a3d1', 'succeeded', NULL, NULL, NULL, 1798615013.541835, 1798615013.598319, NULL, NULL, NULL, true, 63, false, 0, NULL, false, true, false, '{"path":"phare.verse","content":"Speed := 2\n","version":"964b3bcf3a9e7ae3"}', 'files', '1a832b0b3dc9eb9a', 3, false, 0, 15, false, NULL, false, false, false, '[]', NULL, NULL, true, NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (18, '0xxxq5krv06z', 'ada', 'files', 'fs_write', 'fs_write', 'atelier', '8070c557a7afd74c', '949842200c7bfce826562784c716f5c4', 'agent', 1798615013.6143825, NULL, '["fs_read","fs_list"]', NULL, 'mutating', false, true, false, '{"code":"connector.writes_project_file","params":{}}', 'connector', 'e5701db03970a3d1', 'succeeded', NULL, NULL, NULL, 1798615013.657226, 1798615013.697586, NULL, NULL, NULL, true, 56, false, 0, NULL, false, true, false, '{"path":"bouée.verse","content":"Float := true\n"}', 'files', '1a832b0b3dc9eb9a', 3, false, 0, 18, false, NULL, false, false, false, '[]', NULL, NULL, true, NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (24, '0xxxq5vajfds', 'ada', 'blender', 'blender_execute_blender_code', 'execute_blender_code', 'atelier', '8070c557a7afd74c', 'ef61242ec9385daa6038c3dbec8d16cf', 'agent', 1798615013.8102984, NULL, '["blender_get_scene_info","blender_look"]', NULL, 'mutating', false, false, false, '{"code":"common.sentences","params":{"first":{"code":"connector.script","params":{}},"second":{"code":"connector.blender_never_locks","params":{}}}}', 'connector', '0794427871e2175a', 'succeeded', NULL, NULL, NULL, 1798615014.75116, 1798615014.854136, NULL, NULL, NULL, false, 76, false, 0, NULL, false, true, false, '{"code":"import bpy\nfor each in list(bpy.data.objects): bpy.data.objects.remove(each)"}', 'blender', 'dea41cff3a919399', 3, false, 0, 26, false, '{"verdict":"changed","since":1798615014.6835854,"at":1798615015.7391334,"parts":[{"unit":"objects","names":{"removed":["Camera","Jet\u00e9e","Light","Unsaved"],"added":[],"changed":[]},"counts":{"removed":4,"added":0,"changed":0}}],"surveyed":true,"balances":null,"shared":false,"problem":null}', true, false, false, '["deletes"]', 'code', NULL, true, NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (21, '0xxxq57hpqtc', 'ada', 'files', 'gateway_restore', 'fs_restore', 'atelier', '8070c557a7afd74c', '0xxxq57hpqtc', 'agent', 1798615013.7211251, NULL, '["fs_read","fs_list"]', NULL, 'mutating', false, true, false, '{"code":"restore.why","params":{}}', 'operator', '', 'succeeded', NULL, '{"code":"restore.file_back","params":{"path":"phare.verse"}}', NULL, 1798615013.774764, 1798615013.802114, NULL, 'operator', 1798615013.7211251, true, 20, false, 0, NULL, false, true, false, '{"id":"0xxxq5zzz8kj","force":false,"discard":false}', 'files', '1a832b0b3dc9eb9a', 3, false, 0, 21, false, NULL, false, false, false, '[]', NULL, NULL, true, NULL, '0xxxq5zzz8kj');
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (30, '0xxxq7f3e716', 'ada', 'shop', 'shop_edit', 'edit', 'atelier', '8070c557a7afd74c', 'aa2521820f2975b935e682e6a850ad2b', 'agent', 1798615015.7689095, NULL, '["shop_things"]', NULL, 'mutating', false, true, false, '{"code":"classify.unclassified","params":{}}', 'default', '5e79047b4b953101', 'succeeded', NULL, NULL, NULL, 1798615015.80943, 1798615015.841332, NULL, NULL, NULL, false, 52, false, 0, NULL, false, true, false, '{"add":["Bouée"],"remove":["Crate"],"move":["Pier"]}', 'shop', '9db90ba6a11c0820', 3, false, 0, 30, false, '{"verdict":"changed","since":1798615015.7835648,"at":1798615015.8630993,"parts":[{"unit":"items","names":{"removed":["Crate"],"added":["Bou\u00e9e"],"changed":["Pier"]},"counts":{"removed":1,"added":1,"changed":1}}],"surveyed":true,"balances":null,"shared":false,"problem":null}', true, false, false, '[]', NULL, NULL, false, '{"code":"restore.unsupported","params":{}}', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (34, '0xxxq72w9ymk', 'ada', 'shop', 'shop_order', 'order', 'atelier', '8070c557a7afd74c', '6d7633fbb8ea9284dda9727ec1e2f801', 'agent', 1798615015.9219267, NULL, '["shop_jobs with type=\"model\""]', NULL, 'mutating', false, true, true, '{"code":"classify.listed_mutating","params":{"author":{"code":"common.verbatim","params":{"text":"shop.toml"}}}}', 'connector', 'dd91d2e9e8ec4842', 'succeeded', NULL, NULL, NULL, 1798615015.953145, 1798615015.988237, NULL, NULL, NULL, false, 46, false, 0, NULL, false, true, false, '{"add":["statue"],"cost":20}', 'shop', '9db90ba6a11c0820', 3, false, 0, 34, false, '{"verdict":"changed","since":1798615015.9355483,"at":1798615016.0367608,"parts":[{"unit":"jobs","names":{"removed":[],"added":["statue"],"changed":[]},"counts":{"removed":0,"added":1,"changed":0}}],"surveyed":true,"balances":[100,80],"shared":false,"problem":null}', false, false, false, '[]', NULL, NULL, false, '{"code":"restore.paid","params":{}}', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (38, '0xxxq8pn5p80', 'eve', 'shop', 'shop_order', 'order', 'atelier', '8070c557a7afd74c', '11d335a43949c758097303bbcfcccf5d', 'agent', 1798615016.1339016, NULL, '["shop_jobs with type=\"model\""]', NULL, 'mutating', false, true, true, '{"code":"classify.listed_mutating","params":{"author":{"code":"common.verbatim","params":{"text":"shop.toml"}}}}', 'connector', 'dd91d2e9e8ec4842', 'succeeded', NULL, NULL, NULL, 1798615016.178907, 1798615016.24466, NULL, NULL, NULL, false, 50, false, 0, NULL, false, false, false, '{"until":"latch","add":["fountain"],"cost":5}', 'shop', '9db90ba6a11c0820', 3, false, 0, 38, false, '{"verdict":"changed","since":1798615016.1613307,"at":1798615016.2951398,"parts":[{"unit":"jobs","names":{"removed":[],"added":["fountain"],"changed":[]},"counts":{"removed":0,"added":1,"changed":0}}],"surveyed":true,"balances":[80,75],"shared":false,"problem":null}', false, false, false, '[]', NULL, NULL, false, '{"code":"restore.paid","params":{}}', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (46, '0xxxq8y6x5et', 'ada', 'shop', 'shop_weather', 'weather', 'atelier', '8070c557a7afd74c', '38e050a7c1c3cbdb4476a5ef2396202a', 'agent', 1798615016.6244593, NULL, '[]', NULL, 'read', false, false, false, '{"code":"classify.read_only_hint","params":{}}', 'annotation', '9aa1d947dd8a8f2f', 'succeeded', NULL, NULL, NULL, 1798615016.8792248, 1798615016.9063857, NULL, NULL, NULL, false, 40, false, 0, NULL, false, true, false, '{}', 'shop', '9db90ba6a11c0820', 3, false, 0, 46, false, NULL, false, false, false, '[]', NULL, NULL, false, NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (42, '0xxxq8ae1dvd', 'ada', 'shop', 'shop_edit', 'edit', 'atelier', '8070c557a7afd74c', '1e271b9a6d20ecb4003f1d6fd73e901a', 'agent', 1798615016.383001, NULL, '["shop_things"]', NULL, 'mutating', false, true, false, '{"code":"classify.unclassified","params":{}}', 'default', '5e79047b4b953101', 'unknown', 'cut', '{"code":"connection.exited","params":{"status":3}}', NULL, 1798615016.454208, 1798615016.555602, NULL, NULL, NULL, false, 9, false, 44, '{"by": "operator", "role": "operator", "outcome": "applied", "note": "I looked at the level.", "at": 1798615017.059785}', false, false, false, '{"die":true,"remove":["Pier"]}', 'shop', '9db90ba6a11c0820', 4, false, 0, 42, false, '{"verdict":"changed","since":1798615016.4083426,"at":1798615016.9066765,"parts":[{"unit":"items","names":{"removed":["Pier"],"added":[],"changed":[]},"counts":{"removed":1,"added":0,"changed":0}}],"surveyed":true,"balances":null,"shared":false,"problem":null}', true, false, false, '[]', NULL, NULL, false, '{"code":"restore.unsupported","params":{}}', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.calls VALUES (51, '0xxxq9hzrx27', 'ada', 'shop', 'shop_edit', 'edit', 'atelier', '8070c557a7afd74c', 'c13694fb20560b4f97b03af1077bf4ea', 'agent', 1798615017.1077003, NULL, '["shop_things"]', NULL, 'mutating', false, true, false, '{"code":"classify.unclassified","params":{}}', 'default', '5e79047b4b953101', 'succeeded', NULL, NULL, NULL, 1798615017.148104, 1798615017.171142, NULL, NULL, NULL, false, 43, false, 0, NULL, false, false, false, '{"add":["Crane"]}', 'shop', '9db90ba6a11c0820', 3, false, 0, 51, false, '{"verdict":"pending","since":1798615017.1198175,"at":1798615017.1236367,"parts":[],"surveyed":true,"balances":null,"shared":false,"problem":null}', false, true, false, '[]', NULL, NULL, false, '{"code":"restore.unsupported","params":{}}', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (1, 'agent', 'ada', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (2, 'agent', 'bob', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (3, 'agent', 'eve', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (4, 'connection', 'files', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (5, 'connection', 'files', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (6, 'connection', 'shop', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (7, 'connection', 'shop', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (8, 'connection', 'blender', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (9, 'connection', 'blender', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (10, 'call', '0xxxq54nc1sb', 'succeeded', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (11, 'call', '0xxxq5re7scr', 'queued', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (12, 'call', '0xxxq5re7scr', 'running', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (13, 'call', '0xxxq5re7scr', 'succeeded', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (14, 'call', '0xxxq5c73h05', 'succeeded', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (15, 'call', '0xxxq5zzz8kj', 'queued', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (16, 'call', '0xxxq5zzz8kj', 'running', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (17, 'call', '0xxxq5zzz8kj', 'succeeded', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (18, 'call', '0xxxq5krv06z', 'queued', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (19, 'call', '0xxxq5krv06z', 'running', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (20, 'call', '0xxxq5krv06z', 'succeeded', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (21, 'call', '0xxxq57hpqtc', 'queued', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (22, 'call', '0xxxq57hpqtc', 'running', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (23, 'call', '0xxxq57hpqtc', 'succeeded', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (24, 'call', '0xxxq5vajfds', 'queued', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (25, 'call', '0xxxq5vajfds', 'queued', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (26, 'call', '0xxxq5vajfds', 'queued', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (27, 'call', '0xxxq5vajfds', 'running', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (28, 'call', '0xxxq5vajfds', 'succeeded', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (29, 'call', '0xxxq5vajfds', 'succeeded', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (30, 'call', '0xxxq7f3e716', 'queued', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (31, 'call', '0xxxq7f3e716', 'running', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (32, 'call', '0xxxq7f3e716', 'succeeded', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (33, 'call', '0xxxq7f3e716', 'succeeded', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (34, 'call', '0xxxq72w9ymk', 'queued', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (35, 'call', '0xxxq72w9ymk', 'running', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (36, 'call', '0xxxq72w9ymk', 'succeeded', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (37, 'call', '0xxxq72w9ymk', 'succeeded', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (38, 'call', '0xxxq8pn5p80', 'queued', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (39, 'call', '0xxxq8pn5p80', 'running', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (40, 'call', '0xxxq8pn5p80', 'succeeded', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (41, 'call', '0xxxq8pn5p80', 'succeeded', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (42, 'call', '0xxxq8ae1dvd', 'queued', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (43, 'call', '0xxxq8ae1dvd', 'running', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (44, 'call', '0xxxq8ae1dvd', 'unknown', 'cut');
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (45, 'connection', 'shop', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (46, 'call', '0xxxq8y6x5et', 'queued', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (47, 'connection', 'shop', NULL, NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (48, 'call', '0xxxq8y6x5et', 'succeeded', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (49, 'call', '0xxxq8ae1dvd', 'unknown', 'cut');
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (50, 'call', '0xxxq8ae1dvd', 'unknown', 'cut');
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (51, 'call', '0xxxq9hzrx27', 'queued', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (52, 'call', '0xxxq9hzrx27', 'running', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.events VALUES (53, 'call', '0xxxq9hzrx27', 'succeeded', NULL);
INSERT INTO ecluse_harbour_aa74f6fd.machines VALUES ('8070c557a7afd74c', 'atelier', 1798615017.148104, '[{"name": "files", "state": "ready", "health": "ready"}, {"name": "blender", "state": "ready", "health": "ready"}, {"name": "shop", "state": "ready", "health": "ready"}]');
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxq54nc1sb', 'answer', '{"result":{"content":[{"type":"text","text":"quai.verse, version 964b3bcf3a9e7ae3, lines 1 to 1 of 1.\n"},{"type":"text","text":"Vitesse := 1  # réglée à la main\n"}],"_meta":{"ecluse/version":"964b3bcf3a9e7ae3"}}}', 217);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxq5re7scr', 'answer', '{"result":{"content":[{"type":"text","text":"quai.verse changed, and read back. Its version is now fdce12d80cd51d9a."}],"_meta":{"ecluse/version":"fdce12d80cd51d9a"}}}', 167);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxq5re7scr', 'preview', '--- a/quai.verse
+++ b/quai.verse
@@ -1 +1 @@
-Vitesse := 1  # réglée à la main
+Speed := 2
', 95);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxq5c73h05', 'answer', '{"result":{"content":[{"type":"text","text":"phare.verse, version 964b3bcf3a9e7ae3, lines 1 to 1 of 1.\n"},{"type":"text","text":"Vitesse := 1  # réglée à la main\n"}],"_meta":{"ecluse/version":"964b3bcf3a9e7ae3"}}}', 218);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxq5zzz8kj', 'answer', '{"result":{"content":[{"type":"text","text":"phare.verse changed, and read back. Its version is now fdce12d80cd51d9a."}],"_meta":{"ecluse/version":"fdce12d80cd51d9a"}}}', 168);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxq5zzz8kj', 'preview', '--- a/phare.verse
+++ b/phare.verse
@@ -1 +1 @@
-Vitesse := 1  # réglée à la main
+Speed := 2
', 97);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxq5krv06z', 'answer', '{"result":{"content":[{"type":"text","text":"bouée.verse created, and read back. Its version is now 552215f936fcc9e3."}],"_meta":{"ecluse/version":"552215f936fcc9e3"}}}', 169);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxq5krv06z', 'preview', '--- /dev/null
+++ b/bouée.verse
@@ -0,0 +1 @@
+Float := true
', 62);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxq57hpqtc', 'answer', '{"result":{"content":[{"type":"text","text":"phare.verse is back as it was."}]}}', 80);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxq57hpqtc', 'preview', '--- a/phare.verse
+++ b/phare.verse
@@ -1 +1 @@
-Speed := 2
+Vitesse := 1  # réglée à la main
', 97);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxq5vajfds', 'answer', '{"jsonrpc":"2.0","id":1017661605,"result":{"content":[{"type":"text","text":"Code executed successfully: "}],"structuredContent":{"result":"Code executed successfully: "},"isError":false}}', 188);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxq5vajfds', 'last_survey', '{"began_at":1798615014.872891,"at":1798615015.7391334,"seq":28,"lists":{"978975e59de8":{},"5d70573caae0":{"Dots Stroke":["5c28d37429d0"],"Material":["42eaf62217a2"]},"d1c82cd5b075":{"Collection":["b618e8ac5c2e"]},"9a6e7a7d5310":{"World":["70c466bb1cc9"]}},"balance":null}', 271);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxq7f3e716', 'answer', '{"jsonrpc": "2.0", "id": 1029329062, "result": {"content": [{"type": "text", "text": "done"}], "structuredContent": {"ok": true}, "isError": false}}', 148);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxq7f3e716', 'last_survey', '{"began_at":1798615015.8594341,"at":1798615015.8630993,"seq":32,"lists":{"a59ec2f110d8":{"Pier":["0c4fc5c3b1f7"],"Bou\u00e9e":["50b21c58b3d2"]}},"balance":null}', 160);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxq72w9ymk', 'answer', '{"jsonrpc": "2.0", "id": 1029329066, "result": {"content": [{"type": "text", "text": "done"}], "structuredContent": {"ok": true}, "isError": false}}', 148);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxq72w9ymk', 'last_survey', '{"began_at":1798615016.013797,"at":1798615016.0367608,"seq":36,"lists":{"7d7522b360c2":{"statue":["c357b00c2658"]}},"balance":80}', 129);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxq8pn5p80', 'answer', '{"jsonrpc": "2.0", "id": 1029329071, "result": {"content": [{"type": "text", "text": "done"}], "structuredContent": {"ok": true}, "isError": false}}', 148);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxq8pn5p80', 'last_survey', '{"began_at":1798615016.2684782,"at":1798615016.2951398,"seq":40,"lists":{"7d7522b360c2":{"statue":["c357b00c2658"],"fountain":["c590615eee6a"]}},"balance":75}', 158);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxq8ae1dvd', 'survey', '{"began_at":1798615016.4083426,"at":1798615016.4272115,"seq":42,"lists":{"a59ec2f110d8":{"Pier":["0c4fc5c3b1f7"],"Bou\u00e9e":["50b21c58b3d2"]}},"balance":null}', 160);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxq8y6x5et', 'answer', '{"jsonrpc": "2.0", "id": 1367710209, "result": {"content": [{"type": "text", "text": "{\"sky\": \"grey\", \"truncated\": false}"}], "isError": false}}', 150);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxq8ae1dvd', 'last_survey', '{"began_at":1798615016.879914,"at":1798615016.9066765,"seq":46,"lists":{"a59ec2f110d8":{"Bou\u00e9e":["50b21c58b3d2"]}},"balance":null}', 135);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxq9hzrx27', 'survey', '{"began_at":1798615017.1198175,"at":1798615017.1236367,"seq":51,"lists":{"a59ec2f110d8":{"Bou\u00e9e":["50b21c58b3d2"]}},"balance":null}', 136);
INSERT INTO ecluse_harbour_aa74f6fd.payloads VALUES ('0xxxq9hzrx27', 'answer', '{"jsonrpc": "2.0", "id": 1367710212, "result": {"content": [{"type": "text", "text": "done"}], "structuredContent": {"ok": true}, "isError": false}}', 148);
INSERT INTO ecluse_harbour_aa74f6fd.project VALUES ('6b50657ae05465bf1d856380edf0434b', 2, 53, 3449);
INSERT INTO ecluse_harbour_aa74f6fd.search_progress VALUES (1, 24);
INSERT INTO ecluse_harbour_aa74f6fd.search_texts VALUES (10, 'ada
0xxxq54nc1sb fs_read  {"path":"quai.verse"}');
INSERT INTO ecluse_harbour_aa74f6fd.search_texts VALUES (11, 'ada
0xxxq5re7scr fs_write  {"path":"quai.verse","content":"speed := 2\n","version":"964b3bcf3a9e7ae3"}');
INSERT INTO ecluse_harbour_aa74f6fd.search_texts VALUES (14, 'ada
0xxxq5c73h05 fs_read  {"path":"phare.verse"}');
INSERT INTO ecluse_harbour_aa74f6fd.search_texts VALUES (15, 'ada
0xxxq5zzz8kj fs_write  {"path":"phare.verse","content":"speed := 2\n","version":"964b3bcf3a9e7ae3"}');
INSERT INTO ecluse_harbour_aa74f6fd.search_texts VALUES (18, 'ada
0xxxq5krv06z fs_write  {"path":"bouée.verse","content":"float := true\n"}');
INSERT INTO ecluse_harbour_aa74f6fd.search_texts VALUES (21, 'ada
0xxxq57hpqtc gateway_restore  {"id":"0xxxq5zzz8kj","force":false,"discard":false}');
INSERT INTO ecluse_harbour_aa74f6fd.search_texts VALUES (24, 'ada
0xxxq5vajfds blender_execute_blender_code  {"code":"import bpy\nfor each in list(bpy.data.objects): bpy.data.objects.remove(each)"}');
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
