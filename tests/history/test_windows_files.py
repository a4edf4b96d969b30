"""Going back on Windows, where an open file cannot be replaced and letter case is ignored."""

import sys

import pytest

from support.history import DONE, Evening, verdict

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="for Windows")


def test_a_file_that_another_program_holds_open_refuses_the_restore_by_its_name(project):
    evening = Evening(project, {"a.verse": "one", "Art/b.psd": "two"})
    evening.say("Tidy up")
    evening.shell({"a.verse": "new", "Art/b.psd": "newer"})
    with (project.root / "Art/b.psd").open("rb"):
        refused = evening.go_back()
    assert verdict(refused) == ("refused", "file_in_use")
    assert "Art/b.psd" in refused["detail"] and "another program" in refused["detail"]
    assert evening.files() == {"a.verse": "new", "Art/b.psd": "newer"}
    assert verdict(evening.go_back()) == DONE
    assert evening.files() == {"a.verse": "one", "Art/b.psd": "two"}


def respell(file, name):
    """In two steps, since Wine ignores a rename that changes nothing but letter case."""
    file.rename(file.with_name("between")).rename(file.with_name(name))


@pytest.mark.parametrize("whole_message", [True, False])
def test_a_rename_that_changes_only_letter_case_is_undone(project, whole_message):
    evening = Evening(project, {"Door.verse": "one", "Art/b.psd": "two"})
    evening.say("Tidy up")
    with evening.tool("Bash", command="python lower_case.py"):
        respell(project.root / "Door.verse", "door.verse")
        respell(project.root / "Art", "art")
    restore = evening.go_back() if whole_message else evening.undo(evening.last())
    assert verdict(restore) == DONE
    assert evening.files() == {"Door.verse": "one", "Art/b.psd": "two"}
    assert verdict(evening.undo(restore)) == DONE
    assert evening.files() == {"door.verse": "one", "art/b.psd": "two"}


def test_a_file_that_is_written_under_another_letter_case_comes_back(project):
    evening = Evening(project, {"Art/Door.verse": "one"})
    evening.say("Tidy up")
    with evening.tool("Write", file_path=str(project.root / "art/door.verse")):
        (project.root / "art/door.verse").write_text("two")
    own_tool, through_the_gateway = evening.last(), evening.write("ART/DOOR.verse", "three")
    for call, text in ((through_the_gateway, "two"), (own_tool, "one")):
        assert verdict(evening.undo(call)) == DONE
        assert list(evening.files().values()) == [text]
