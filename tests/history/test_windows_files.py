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


def test_a_rename_that_changes_only_letter_case_is_undone(project):
    evening = Evening(project, {"Door.verse": "one"})
    evening.say("Tidy up")
    with evening.tool("Bash", command="ren Door.verse door.verse"):
        # In two steps, since Wine ignores a rename that changes nothing else.
        (project.root / "Door.verse").rename(project.root / "between").rename(project.root / "door.verse")
    assert verdict(evening.go_back()) == DONE
    assert evening.files() == {"Door.verse": "one"}
