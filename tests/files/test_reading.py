"""Reads, lists and searches give what is there, within bounds that they announce."""

import base64

import pytest

from ecluse.files import content, read_tools


def test_a_read_gives_the_version_in_its_text_and_clean_lines(folder):
    folder.put("a.verse", "été\r\nhiver".encode("utf-16"))
    version = folder.version("a.verse")
    assert (
        folder.text("fs_read", path="a.verse")
        == f"a.verse, version {version}, read as utf-16-le, lines 1 to 2 of 2.\nété\nhiver"
    )


def test_a_long_file_is_read_in_parts_that_add_up(folder):
    text = "".join(f"{number:99}\n" for number in range(2000))
    folder.put("long.txt", f"x{text}".encode())
    parts, offset = [], 1
    while offset:
        heading, _, part = folder.text("fs_read", path="long.txt", offset=offset).partition("\n")
        assert len(part) <= read_tools.READ_CHARACTERS and ("fs_edit" in heading) == ("offset=" in heading)
        parts.append(part)
        offset = heading.partition("offset=")[2].partition(".")[0]
    assert len(parts) == 3 and "".join(parts) == f"x{text}"


def test_an_endless_line_is_cut_and_says_so(folder):
    folder.put("one.json", b"x" * 200_000)
    text = folder.text("fs_read", path="one.json")
    assert "Line 1 is cut" in text and len(text) < read_tools.READ_CHARACTERS + 300


def test_an_image_is_shown(folder):
    data = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
    folder.put("icon.png", data)
    image = folder.tools.call("fs_read", {"path": "icon.png"}).result["content"][1]
    assert (image["mimeType"], base64.b64decode(image["data"])) == ("image/png", data)


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("fs_read", {"path": "absent"}, "does not exist"),
        ("fs_read", {"path": "."}, "is a folder"),
        ("fs_read", {"path": "mesh.glb"}, "not a text file"),
        ("fs_read", {"path": "huge.log"}, "larger than 16 MiB"),
        ("fs_read", {"path": "studio.toml", "offset": 5}, "ends at line 1"),
        ("fs_read", {"file": "a"}, "fs_read takes path, offset, limit"),
        ("fs_read", {"path": ["a"]}, "path: Input should be a valid string"),
        ("fs_read", {"path": "a\0b"}, "control character"),
        ("fs_list", {"path": "absent"}, "does not exist"),
        ("fs_search", {"query": ""}, "query: "),
        ("fs_delete", {}, "There is no fs_delete"),
    ],
)
def test_a_read_that_cannot_be_done_says_why(folder, tool, arguments, cause):
    folder.put("mesh.glb", b"glTF\2\0\0\0\xff")
    with folder.put("huge.log", b"").open("wb") as file:
        file.truncate(content.FILE_BYTES + 1)
    assert cause in folder.text(tool, fails=True, **arguments)


def test_a_list_shows_folders_and_sizes(folder):
    for name in ("Content/game.verse", "Content/Maps/pier.verse", "Content/a.txt", "node_modules/x.verse"):
        folder.put(name, b"abc")
    assert folder.text("fs_list", path="Content").splitlines() == [
        "Content/a.txt (3 bytes)",
        "Content/game.verse (3 bytes)",
        "Content/Maps/",
    ]
    for glob in ("*.VERSE", "**/*.verse", "Content/**/*.verse"):
        assert folder.text("fs_list", recursive=True, glob=glob).splitlines() == [
            "Content/game.verse (3 bytes)",
            "Content/Maps/pier.verse (3 bytes)",
        ]


def test_a_search_reads_every_encoding_and_skips_binaries(folder):
    folder.put("a.verse", "one\r\nL’ÉTÉ, l’été\r\n\r\nété (".encode("utf-16"))
    folder.put("b/c.txt", "été".encode("cp1252"))
    folder.put("mesh.bin", "\0été".encode())
    assert folder.text("fs_search", query="été").splitlines() == [
        "a.verse:2: L’ÉTÉ, l’été",
        "a.verse:4: été (",
        "b/c.txt:1: été",
    ]
    assert folder.text("fs_search", query="ÉTÉ", case_sensitive=True) == "a.verse:2: L’ÉTÉ, l’été"
    assert folder.text("fs_search", query="é (", path="a.verse") == "a.verse:4: été ("


def test_a_search_neither_opens_nor_counts_assets_unless_it_is_asked_for_them(folder, monkeypatch):
    for number in range(30):
        folder.put(f"Content/{number}.UAsset", b"pier")
    folder.put("Content/old.blend/png", b"pier")
    folder.put("Content/crane.fbx", b"pier")
    monkeypatch.setattr(read_tools, "WALK_ENTRIES", 10)
    assert folder.text("fs_search", query="pier") == "Content/old.blend/png:1: pier"
    for asked in ({"glob": "**/*.{fbx,verse}"}, {"path": "Content/crane.fbx"}):
        assert folder.text("fs_search", query="pier", **asked) == "Content/crane.fbx:1: pier"
    assert "UAsset" in folder.text("fs_list", path="Content")


def test_searches_and_lists_say_when_they_stop_short(folder, monkeypatch):
    folder.put("many.txt", (b"x" * 5000 + b"pier\n") * 300)
    *matches, note = folder.text("fs_search", query="pier").splitlines()
    assert len(matches) == read_tools.MATCHES and "unfinished" in note
    assert all(line.endswith("pier") and len(line) < 300 for line in matches)
    monkeypatch.setattr(content, "FILE_BYTES", 10_000)
    assert "not searched (1): many.txt" in folder.text("fs_search", query="pier")
    monkeypatch.setattr(read_tools, "LISTED", 2)
    assert "there is more" in folder.text("fs_list")
    monkeypatch.setattr(read_tools, "WALK_ENTRIES", 1)
    assert "unfinished" in folder.text("fs_search", query="absent")


@pytest.mark.parametrize(
    ("glob", "found"),
    [
        ("**/*.{verse,json}", {"a.verse", "b/c.json"}),
        ("{b,d}/*.{JSON, t{x,ex}t}", {"b/c.json", "b/e.txt"}),
        ("{0F}.*", {"{0F}.ini"}),
    ],
)
def test_braces_in_a_glob_are_choices_unless_they_hold_no_comma(folder, glob, found):
    for name in ("a.verse", "b/c.json", "b/e.txt", "{0F}.ini"):
        folder.put(name, b"trigger")
    listed = folder.text("fs_list", glob=glob, recursive=True).splitlines()
    searched = folder.text("fs_search", glob=glob, query="trigger").splitlines()
    assert {line.split()[0] for line in listed} == {line.split(":")[0] for line in searched} == found


def test_too_many_choices_are_refused(folder):
    assert "Use fewer" in folder.text("fs_list", fails=True, glob="{a,b}" * 40)


def test_a_read_says_when_the_encoding_is_a_guess(folder):
    folder.put("sign.txt", "Карта гавани".encode("cp1251"))
    heading = folder.text("fs_read", path="sign.txt").splitlines()[0]
    assert "read as " in heading and "a guess" in heading
