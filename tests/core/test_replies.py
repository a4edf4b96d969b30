"""What each server's replies mean."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ecluse.config.connectors import load_connector
from ecluse.core.replies import WINDOW

SCRIPT = ("blender", "execute_blender_code")
SPAWN = ("uefn", "spawn_actor")
MESHY = ("meshy", "meshy_text_to_3d")
TRIPO_API = ("tripo", "create_3d_model_from_text")
TRIPO_SCENE = ("tripo", "delete_object")
HIGGSFIELD = ("higgsfield", "generate_image_tool")
WRAP = {
    SCRIPT: "Error executing tool execute_blender_code: ",
    SPAWN: "Error executing tool spawn_actor: ",
    MESHY: "Error: ",
    TRIPO_API: "Error executing tool create_3d_model_from_text: ",
    HIGGSFIELD: "Error calling tool 'generate_image_tool': ",
}
FLAGGED = [
    (SCRIPT, "Cannot connect to Blender at localhost:9876. Ensure Blender is running", "not_sent"),
    (SCRIPT, "Empty response from Blender", "unknown"),
    (SCRIPT, "Invalid response from Blender at localhost:9876: Expecting value", "unknown"),
    (SCRIPT, "Socket error communicating with Blender at localhost:9876: reset", "unknown"),
    (SCRIPT, "Blender connection timed out at localhost:9876", "unknown"),
    (SCRIPT, "Blender CLI timed out after 120s", "unknown"),
    (SPAWN, "Cannot reach UEFN listener at http://127.0.0.1:8766. Is UEFN open?", "not_sent"),
    (SPAWN, "UEFN listener not found on ports 8765-8770.", "unknown"),
    (SPAWN, "timed out", "unknown"),
    (SPAWN, "Command 'spawn_actor' timed out after 30.0s", "unknown"),
    (SPAWN, "Server disconnected without sending a response.", "unknown"),
    (SPAWN, "Remote end closed connection without response", "unknown"),
    (SPAWN, "[Errno 104] Connection reset by peer", "unknown"),
    (SPAWN, "[WinError 10054] Une connexion existante a dû être fermée par l’hôte distant", "unknown"),
    (SPAWN, "listener 504: {}", "unknown"),
    (SPAWN, "listener 500: {}", "unknown"),
    (SPAWN, "HTTP Error 504: Gateway Timeout", "unknown"),
    (SPAWN, "listener 202: {}", "unknown"),
    (SPAWN, "Unterminated string starting at: line 1 column 12 (char 11)", "unknown"),
    (SPAWN, "Expecting ',' delimiter: line 1 column 13 (char 12)", "unknown"),
    (SPAWN, "'utf-8' codec can't decode byte 0xff in position 0: invalid start byte", "unknown"),
    (SPAWN, "illegal status line: bytearray(b'hello')", "unknown"),
    (SPAWN, "Error -3 while decompressing data: incorrect header check", "unknown"),
    (MESHY, "API request failed with status 200. ", "unknown"),
    (MESHY, "MCP error -32602: Output validation error: Invalid structured content for tool", "unknown"),
    (MESHY, "Request timed out. Please check your network connection", "unknown"),
    (MESHY, "Network error occurred. socket hang up", "unknown"),
    (MESHY, "Meshy API is unavailable. Please try again later.", "unknown"),
    (MESHY, "Cannot reach Meshy API.", "unknown"),
    (MESHY, "Meshy service is temporarily unavailable.", "unknown"),
    (MESHY, "Meshy service error.", "unknown"),
    (MESHY, "API request failed with status 504. ", "unknown"),
    (MESHY, "Creative Lab fridge-magnet build did not finish in 300s (status PENDING).", "unknown"),
    (MESHY, "File not found: /art/gull.png", "not_bought"),
    (HIGGSFIELD, "Server disconnected without sending a response.", "unknown"),
    (HIGGSFIELD, "HTTP 503: busy", "unknown"),
    (HIGGSFIELD, "All connection attempts failed", "unknown"),
    (HIGGSFIELD, "speak response missing request_id: {}", "unknown"),
    (HIGGSFIELD, "Submit response missing job_id: {}", "unknown"),
    (HIGGSFIELD, "Cancel failed: 504", "unknown"),
    (HIGGSFIELD, "Failed to perform, curl: (52) Empty reply from server.", "unknown"),
    (HIGGSFIELD, "illegal status line: bytearray(b'hello')", "unknown"),
    (HIGGSFIELD, "Error -3 while decompressing data: incorrect header check", "unknown"),
]
BLENDER_BRIDGES = [
    ("Could not connect to Blender. Make sure the Blender addon is running.", "not_sent"),
    ("Not connected to Blender", "not_sent"),
    ("Communication error with Blender: No data received", "unknown"),
    ("Communication error with Blender: Connection closed before receiving any data", "unknown"),
    ("Communication error with Blender: Incomplete JSON response received", "unknown"),
    ("Connection to Blender lost: [Errno 104]", "unknown"),
    ("Timeout waiting for Blender response - try simplifying your request", "unknown"),
    ("Invalid response from Blender: Expecting value", "unknown"),
]


def meaning(call, text, *, flagged=False, arguments=None, **more):
    kind, tool = call
    result = {"content": [{"type": "text", "text": text}], "isError": flagged, **more}
    return load_connector(kind).read_reply(tool, {"result": result}, arguments)


@pytest.mark.parametrize(("call", "text", "means"), FLAGGED)
def test_an_errors_start_gives_its_meaning_and_a_quotation_does_not(call, text, means):
    assert meaning(call, WRAP[call] + text, flagged=True) == means
    assert load_connector(call[0]).read_reply(call[1], {"error": {"code": 1, "message": text}}) == means
    assert meaning(call, f"{WRAP[call]}ValueError: {text}", flagged=True) is None
    assert meaning(call, f"{WRAP[call]}Traceback\n{text}", flagged=True) is None
    assert meaning(call, WRAP[call] * 2 + text, flagged=True) is None
    assert meaning(call, text) is None
    if call != SCRIPT:
        assert meaning(call, WRAP[call] + text) is None


@pytest.mark.parametrize("text", [text for call, text, _ in FLAGGED if call == HIGGSFIELD])
def test_a_lost_answer_is_unknown_inside_a_batch_too(text):
    batch = json.dumps({"results": [{"ok": True}, {"ok": False, "error": text}]})
    assert meaning(("higgsfield", "generate_batch_tool"), batch) == "unknown"


@pytest.mark.parametrize("call", [SCRIPT, TRIPO_SCENE])
@pytest.mark.parametrize(("text", "means"), BLENDER_BRIDGES)
def test_blender_bridges_fail_without_the_flag(call, text, means):
    for wrapper in (
        "Error executing code: ",
        "Error deleting object: ",
        "Error: ",
        "GLB model import failed: ",
    ):
        assert meaning(call, wrapper + text) == means
    assert meaning(call, f"Code executed successfully: Error executing code: {text}") is None
    raised = json.dumps({"exception_type": "Exception", "message": text})
    assert meaning(call, f"Error executing code: Communication error with Blender: {raised}") == "tool_error"


@pytest.mark.parametrize(
    ("call", "text", "means"),
    [
        (SPAWN, "listener 400: bad request", None),
        (SPAWN, "[Errno 2] No such file or directory", None),
        (SPAWN, "UEFN command 'execute_python' failed: Command 'git' timed out", None),
        (MESHY, "Error: API request failed with status 409. ", None),
        (MESHY, "Error: Creative Lab lamp build failed: the model did not finish in time", None),
        (MESHY, "Error: Bad gateway. The request may still have created a task.", "unknown"),
        (MESHY, "Error: " + "x" * 10 * WINDOW + " It may still have created a task.", "unknown"),
        (("meshy", "image_to_3d"), '{"error": {"code": "RESULT_UNKNOWN"}}', "unknown"),
        (("meshy", "a_newer_tool"), '{"error": {"code": "RESULT_UNKNOWN"}}', "unknown"),
        (MESHY, "MCP error -32602: Input validation error: Invalid arguments", "not_bought"),
        (MESHY, "Error: Invalid request. It can follow a try that was billed.", None),
        (TRIPO_API, WRAP[TRIPO_API] + "Could not connect to Blender. Make sure it is running.", "not_sent"),
        (TRIPO_API, WRAP[TRIPO_API] + "ValueError: Could not connect to Blender", "unknown"),
        (TRIPO_API, WRAP[TRIPO_API] + "HTTP 0: Malformed HTTP response", "unknown"),
        (TRIPO_API, WRAP[TRIPO_API] + "HTTP 429: HTTP 429. Response: ", "unknown"),
        (TRIPO_API, WRAP[TRIPO_API] + "[1002] Authentication failed", "tool_error"),
        (HIGGSFIELD, WRAP[HIGGSFIELD] + "Model 'a/b' is a image model; use the matching tool.", "not_bought"),
        (("tripo", "tripo_make"), "task failed: submission uncertain, check your usage", "unknown"),
        (("tripo", "tripo_rig_model"), '{"code": "BUSY", "action": "recover_task"}', "unknown"),
        (("tripo", "tripo_rig_model"), "Reservation failed\naction: recover_task", "unknown"),
        (("tripo", "tripo_rig_model"), '{"code": "BAD_INPUT", "action": "fix_input"}', None),
        (HIGGSFIELD, WRAP[HIGGSFIELD], "unknown"),
        (HIGGSFIELD, WRAP[HIGGSFIELD].strip(), "unknown"),
        (HIGGSFIELD, WRAP[HIGGSFIELD] + "HTTP 422: bad prompt", None),
        (("generic", "build"), "timed out", None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_other_errors(call, text, means):
    assert meaning(call, text, flagged=True) == means


@pytest.mark.parametrize(
    ("call", "text", "means"),
    [
        (SCRIPT, "Rejected by safe mode - no imports", "not_sent"),
        (SCRIPT, '{"status": "error", "message": "NameError"}', "tool_error"),
        (SCRIPT, '{"status": "error", "message": "' + "x" * 100_000 + '"}', "tool_error"),
        (SCRIPT, '{"status": "ok", "result": {"status": "error"}}', None),
        (SCRIPT, "Error executing code: ValueError: The generation may still be running", "tool_error"),
        (("blender", "jump_to_tab_by_name"), '{"status": "ok", "result": {"status": "error"}}', "tool_error"),
        (("blender", "import_asset"), "Failed to download asset: no such id", "tool_error"),
        (("blender", "generate_3d"), "Error: Not connected to Blender", "not_sent"),
        (
            ("blender", "generate_3d"),
            "Error: Not connected to Blender. The generation may still be running or finished.",
            "unknown",
        ),
        (("meshy", "image_to_3d"), '{"status": "RESULT_UNKNOWN"}', "unknown"),
        (("meshy", "image_to_3d"), '{"status": "PENDING", "prompt": "RESULT_UNKNOWN"}', None),
        (("meshy", "get_task"), '{"status": "RESULT_UNKNOWN"}', None),
        (MESHY, "Created a task for: it may still have created", None),
        (("tripo", "tripo_make"), "Error: submission uncertain", None),
        (("higgsfield", "generate_batch_tool"), '{"results": [{"error": null}, {"error": ""}]}', "unknown"),
        (("higgsfield", "generate_batch_tool"), '{"results": [{"error": "HTTP 422: bad"}]}', None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_replies_without_the_flag(call, text, means):
    assert meaning(call, text) == means


def test_a_verdict_may_come_as_structured_content():
    assert (
        meaning(("meshy", "texture_model"), "Sent.", structuredContent={"status": "RESULT_UNKNOWN"})
        == "unknown"
    )


def test_only_a_game_session_command_fails_by_its_return_value():
    call, session = ("uefn", "call_tool"), {"toolset_name": "ValkyrieToolset.SessionToolset"}
    label = {"toolset_name": "EditorToolset.ActorToolset", "tool_name": "GetLabel"}
    start = session | {"tool_name": "StartGame"}
    assert meaning(call, '{"returnValue":"Failed"}', arguments=start) == "tool_error"
    assert meaning(call, '{"returnValue":"StillRunning"}', arguments=start) is None
    assert meaning(call, '{"returnValue":"Failed"}', arguments=label) is None


def test_the_middle_of_a_long_reply_is_not_read():
    filler = "x" * 10 * WINDOW
    assert meaning(MESHY, f"Error: {filler} may still have created {filler}", flagged=True) is None


KEYS = st.sampled_from(
    "result error content text isError message data structuredContent status results tools name".split()  # noqa: SIM905
)
JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.sampled_from(["", "{", "[" * 5000, '{"a":' * 5000, "error"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@settings(max_examples=100, derandomize=True, database=None, deadline=None)
@given(st.dictionaries(KEYS, JSON), st.sampled_from([SCRIPT, ("uefn", "call_tool"), MESHY, TRIPO_SCENE]))
def test_no_shape_of_reply_is_a_fault_or_proves_not_sent(body, call):
    connector = load_connector(call[0])
    for reply in (body, {"result": body}, {"error": body}):
        assert connector.read_reply(call[1], reply, body) != "not_sent"
    connector.observe("describe_toolset", {"toolset_name": "A.B"}, body)
    assert not any(probe.read(body) for probe in connector.probes)
