"""What the Blender connector says of a call, before any server is involved."""

import pytest

from ecluse.config.connectors import load_connector


@pytest.mark.parametrize(
    ("job", "paid"),
    [("tripo:rid:42", False), ("", True), ("null", True), (None, True), (7, True), (["tripo:rid:42"], True)],
)
def test_waiting_for_a_generated_model_spends_nothing(job, paid):
    blender = load_connector("blender")
    assert blender.judge("generate_3d", {"prompt": "a buoy"}).paid
    found = blender.judge("generate_3d", {"prompt": "a buoy", "job": job})
    assert (found.effect, found.paid) == ("mutating", paid)


@pytest.mark.parametrize(
    ("text", "means"),
    [
        ("Meshy request failed. Check the internet connection and try again", "unknown"),
        ("Meshy request failed with status 502", "unknown"),
        ("The Premium server sent an unexpected reply. (code BAD_RESPONSE; tell the user)", "unknown"),
        ("Meshy rate limit hit, wait and retry. The generation may still be running or finished.", "unknown"),
        ("Generation failed: no mesh. This attempt was not imported.", "tool_error"),
        ("Meshy rate limit hit, wait and retry", "not_bought"),
        ("give exactly one of prompt or image.", "not_bought"),
        ("You've used all generations this month. (code QUOTA_EXHAUSTED; tell the user)", "not_bought"),
    ],
)
def test_an_error_of_generate_3d_says_whether_a_job_may_have_been_billed(text, means):
    reply = {"result": {"content": [{"type": "text", "text": f"Error: {text}"}]}}
    assert load_connector("blender").read_reply("generate_3d", reply, {"prompt": "a buoy"}) == means
