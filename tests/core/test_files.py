"""A user's file that is not plain text, or not valid JSON, is refused with its likely cause."""

import io
import json
import subprocess
import zipfile

import pytest

from gauntlet.core.config import load_settings
from gauntlet.core.files import read_text
from gauntlet.core.status import GauntletError

from support import GAUNTLET, write
from support.loop import saved, script


def office_document():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("word/document.xml", "<w:t>Build a todo app</w:t>")
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"%PDF-1.4\n1 0 obj\n<< /Type /Catalog >>\nendobj\n", "a PDF document"),
        (rb"{\rtf1\ansi Build a todo app}", "rich text"),
        (b"%!PS-Adobe-3.0\n", "PostScript"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 9\n", "git lfs pull"),
        (office_document(), "an office document"),
        (b"\xff\xd8\xff\xe0\x00\x10JFIF", "not UTF-8 text"),
        ("Build it".encode("utf-16"), "in UTF-16"),
        ("Build it".encode("utf-16-le"), "not UTF-8 text"),
        ("Café".encode("cp1252"), "not UTF-8 text"),
    ],
    ids=["pdf", "rtf", "postscript", "lfs pointer", "docx", "jpeg", "utf-16", "utf-16 with no mark", "cp1252"],
)
def test_a_document_that_is_not_text_is_refused_whatever_its_name(tmp_path, content, said):
    write(tmp_path, {"spec.md": content})
    with pytest.raises(GauntletError, match=said):
        read_text(tmp_path / "spec.md", "requirements file")


def test_text_about_such_documents_is_read_from_a_pipe(tmp_path):
    text = "Read files that begin with %PDF- or {\\rtf."
    command = [GAUNTLET, "--requirements-file", "/dev/stdin", "--plan-only", "--replay", saved(tmp_path, script())]
    done = subprocess.run([*command, "--json"], cwd=tmp_path, input=text, capture_output=True, text=True)
    receipt = tmp_path / json.loads(done.stdout)["receipt"]
    assert json.loads(receipt.read_text())["requirements"] == text


@pytest.mark.parametrize(("text", "said"), [(" \n", "is empty"), ("// Mine\n{}", "allows no comments")])
def test_bad_json_is_refused_with_its_likely_cause(tmp_path, text, said):
    write(tmp_path, {"c.json": text})
    with pytest.raises(GauntletError, match=said):
        load_settings(tmp_path / "c.json")
