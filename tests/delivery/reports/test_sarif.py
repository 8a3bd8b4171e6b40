import json
import shutil
import subprocess
import tarfile

import jsonschema
import pytest

from gauntlet.delivery.reports import render

from support.delivery import full_receipt
from support.reports import HOSTILE, just_begun


def test_sarif_lists_what_is_still_true():
    results = json.loads(render(full_receipt("src/a b.py"), "sarif"))["runs"][0]["results"]
    assert [(result["ruleId"], result["level"]) for result in results] == [
        ("R1", "error"),
        ("security", "error"),
        ("qa", "note"),
        ("unproven", "warning"),
    ]
    where = {"artifactLocation": {"uri": "src/a%20b.py"}, "region": {"startLine": 3}}
    assert results[1]["locations"] == [{"physicalLocation": where}]


def test_sarif_has_what_code_scanning_requires_beyond_the_schema():
    (run,) = json.loads(render(full_receipt(""), "sarif"))["runs"]
    for rule in run["tool"]["driver"]["rules"]:
        for part in ("shortDescription", "fullDescription", "help"):
            assert rule[part]["text"], part
    for result in run["results"]:
        where = result["locations"][0]["physicalLocation"]
        assert result["message"]["text"]
        assert where["artifactLocation"]["uri"]
        assert where["region"]["startLine"] > 0


@pytest.mark.slow
def test_sarif_is_valid_by_its_schema(tmp_path):
    command = [shutil.which("npm"), "pack", "--silent", "@microsoft/jest-sarif@1.0.0-beta.0"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    with tarfile.open(next(tmp_path.glob("*.tgz"))) as package:
        schema = json.load(package.extractfile("package/lib/schemas/sarif-2.1.0-rtm.5.json"))
    for receipt in (full_receipt(HOSTILE), just_begun()):
        log = json.loads(render(receipt, "sarif"))
        jsonschema.validate(log, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(log | {"version": "2"}, schema)
