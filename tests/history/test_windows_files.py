"""Going back on Windows, where an open file cannot be replaced and letter case is ignored."""

import contextlib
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


def whatever_the_case(evening):
    """Wine cannot give a folder its spelling back."""
    return {name.lower(): text for name, text in evening.files().items()}


@pytest.mark.parametrize("whole_message", [True, False])
def test_a_rename_that_changes_only_letter_case_is_undone(project, whole_message):
    evening = Evening(project, before := {"Door.verse": "one", "Straße Été.blend": "two"})
    evening.say("Tidy up")
    with evening.tool("Bash", command="python lower_case.py"):
        for name in before:
            respell(project.root / name, name.lower())
    renamed = evening.files()
    restore = evening.go_back() if whole_message else evening.undo(evening.last())
    assert verdict(restore) == DONE and evening.files() == before
    assert verdict(evening.undo(restore)) == DONE and evening.files() == renamed != before


def test_the_files_of_a_folder_in_use_come_back_whatever_its_letter_case(project):
    evening = Evening(project, {"Kapı/a.psd": "one"})
    (project.root / "Kapı/Empty").mkdir()
    evening.say("Tidy up")
    with evening.tool("Bash", command="python lower_case.py"):
        respell(project.root / "Kapı", "kapı")
        (project.root / "kapı/a.psd").write_text("two")
    with contextlib.chdir(project.root / "kapı"):
        assert verdict(evening.go_back()) == DONE
    assert whatever_the_case(evening) == {"kapı/a.psd": "one"} and (project.root / "Kapı/Empty").is_dir()


def test_a_name_whose_case_the_creator_has_changed_needs_consent_and_loses_nothing(project):
    evening = Evening(project, {"Art/a.psd": "one", "Art/b.psd": "mine"})
    evening.say("Tidy up")
    evening.shell({"Art/a.psd": "two", "new.txt": "new"})
    respell(project.root / "Art", "art")
    (project.root / "art/a.psd").write_text("by hand")
    edited = whatever_the_case(evening)
    preview = evening.operator("calls.preview_restore", id=evening.last()["id"])
    assert {path: preview["files"][path]["fate"] == "goes" for path in preview["chosen"]["paths"]} == {
        "Art/a.psd": False,
        "art/a.psd": True,
        "new.txt": True,
    }
    assert verdict(evening.go_back()) == ("refused", "stale_version") and whatever_the_case(evening) == edited
    assert verdict(restore := evening.go_back(force=True)) == DONE
    assert whatever_the_case(evening) == {"art/a.psd": "one", "art/b.psd": "mine"}
    assert verdict(evening.undo(restore, force=True)) == DONE and whatever_the_case(evening) == edited


def test_a_write_that_replaces_a_file_under_another_letter_case_is_undone(project):
    evening = Evening(project, {"Door.verse": "one"})
    evening.say("Tidy up")
    with evening.tool("Write", file_path=str(project.root / "door.verse")):
        (project.root / "Door.verse").unlink()
        (project.root / "door.verse").write_text("two")
    assert verdict(evening.undo(evening.last())) == DONE and evening.files() == {"Door.verse": "one"}


def test_a_file_that_is_written_under_another_letter_case_comes_back(project):
    evening = Evening(project, {"Art/Door.verse": "one"})
    evening.say("Tidy up")
    with evening.tool("Write", file_path=str(project.root / "art/door.verse")):
        (project.root / "art/door.verse").write_text("two")
    own_tool, through_the_gateway = evening.last(), evening.write("ART/DOOR.verse", "three")
    for call, text in ((through_the_gateway, "two"), (own_tool, "one")):
        assert verdict(evening.undo(call)) == DONE
        assert list(evening.files().values()) == [text]
