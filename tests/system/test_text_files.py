"""Short texts, where a guess at the encoding has the least to go on."""

import subprocess
import sys

import pytest

from ecluse.system.text_files import decode, encode_like

TEXTS = ["Noël\n", "cœur\n", "5 €\n", "20°C\n", "« oui »\n", "…\n", 'name = "L’ÉTÉ"\n', "{}\n"]


@pytest.mark.parametrize(
    "codec", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_a_short_text_is_read_and_written_back(codec):
    # Without a BOM, UTF-16 shows only in its zeros, of which a few characters have too few.
    for text in (f"name = {text}" * 2 if codec.endswith("e") else text for text in TEXTS):
        for data in (text.encode(codec), text.replace("\n", "\r\n").encode(codec)):
            assert decode(data) == text
            assert encode_like(data, text) == data


def test_utf_8_with_a_line_in_ansi_is_not_read_as_ansi():
    with pytest.raises(UnicodeDecodeError):
        decode("été à la mer\n".encode() + "île\n".encode("cp1252"))


def test_utf_8_is_read_without_loading_the_library():
    code = (
        "import sys; from ecluse.system.text_files import decode; "
        r"decode(b'\xef\xbb\xbf\xc3\xaele'); print('chardet' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
