"""The command line and `check`, which need no broker."""

import json
import os
import re

import fastjsonschema
import pytest
import yaml

from harness.cache import ROOT
from harness.proxy import commands, kfanin

MINIMAL = ROOT / "examples" / "minimal.yaml"
REFERENCE = (ROOT / "docs" / "route-table.md").read_text()
FULL = re.search(r"```yaml\n(.*?)```", REFERENCE, re.S)[1]


@pytest.fixture
def write(tmp_path):
    def write(text, name="routes.yaml", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


def understood(path, *options, **settings):
    result = kfanin("check", "-c", path, "--json", *options, **settings)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_version():
    assert re.fullmatch(r"kfanin \d+\.\d+\.\d+\n", kfanin("--version").stdout)


def test_every_command_has_help_and_is_documented():
    assert "check" in commands()
    for name in commands():
        result = kfanin(*name.split(), "--help")
        assert result.returncode == 0
        assert result.stdout.startswith(f"Usage: kfanin {name}")
        assert f"`kfanin {name}" in (ROOT / "docs" / "commands.md").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Usage: kfanin COMMAND"),
        (["chekc"], 'did you mean "check"?'),
        (["check"], "--config is required"),
        (["check", "-c"], "a value must follow -c"),
        (["check", "-c", "a", "--config=b"], "repeated option"),
        (["check", "-c", "a", "--agianst", "b"], "did you mean --against?"),
        (["check", "-c", "a", "--json=no"], "takes no value"),
        (["check", "-c", "a", "b"], "unexpected argument b"),
        (["check", "-c", "missing.yaml"], "missing.yaml: No such file"),
        (["check", "-c", ROOT], "Is a directory"),
        (["check", "-c", MINIMAL, "--against", "missing.yaml"], "missing.yaml: No such file"),
    ],
)
def test_bad_usage(arguments, message):
    result = kfanin(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_the_print_out_is_the_same_table(write):
    original = understood(write(FULL))
    assert original["warnings"] == []
    assert [route["layout"] for route in original["table"]["routes"]] == ["stack", "merge", "stack"]
    printed = kfanin("check", "-c", write(FULL)).stdout
    assert original["hash"] in printed
    assert yaml.safe_load(printed) == original["table"]
    assert understood(write(printed)) == original


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_files_saved_on_windows(write, encoding):
    text = FULL.replace("PROJETO", "AÇÃO")
    expected = understood(write(text))
    assert "AÇÃO" in expected["table"]["routes"][2]["where"]
    assert understood(write("\ufeff" + text.replace("\n", "\r\n"), encoding=encoding)) == expected


def test_a_bad_table_gives_its_position(write):
    path = write(FULL.replace("    layout:", "    layuot:"))
    result = kfanin("check", "-c", path, "--json")
    message = f'{path}:19:5: unknown key "layuot" in a route; did you mean "layout"?'
    assert (result.returncode, result.stderr) == (2, message + "\n")
    assert json.loads(result.stdout) == {"ok": False, "error": message}


def test_a_warning_is_no_failure(write):
    result = kfanin("check", "-c", write(FULL.replace("BEFORE->NOM_TABELA", "''")))
    assert result.returncode == 0
    assert re.match(r"warning: .*:25:12: where reads only AFTER", result.stderr)


def test_secrets_are_read_but_not_printed(write):
    secret = write("hunter2\r\n", "token")
    path = write(FULL.replace("8081", f"8081\n  token: ${{file:{secret}}}"))
    assert understood(path)["table"]["schema_registry"]["token"] == "(hidden)"
    secret.unlink()
    assert kfanin("check", "-c", path).returncode == 2
    assert understood(path, "--no-secrets")["ok"]

    path = write(FULL.replace("http://", "http://me:${PASSWORD}@"))
    result = kfanin("check", "-c", path, env=os.environ | {"PASSWORD": "hunter2"})
    assert result.returncode == 0
    assert "hunter2" not in result.stdout + result.stderr


def test_against_allows_an_origin_only_in_a_spare_slot(write):
    def against(old):
        new = old.replace("  - {empresa: ac}\n", "  - {empresa: ac}\n  - {empresa: mt}\n")
        return "check", "-c", write(new), "--against", write(old, "old.yaml")

    result = kfanin(*against(MINIMAL.read_text()))
    assert result.returncode == 0
    assert "the origin mt is added" in result.stdout

    arguments = against(MINIMAL.read_text().replace("slots:", "#"))
    result = kfanin(*arguments)
    assert result.returncode == 1
    assert re.search(r"BREAKING .*slots changes from 3 to 4", result.stdout)
    report = json.loads(kfanin(*arguments, "--json").stdout)
    assert not report["ok"]
    assert [change["breaking"] for change in report["changes"]] == [True, False]


def test_the_json_schema_follows_the_parser(write):
    printed = kfanin("table-schema").stdout
    committed = (ROOT / "docs" / "route-table.schema.json").read_text()
    assert printed == committed, "run: build/kfanin table-schema > docs/route-table.schema.json"
    validate = fastjsonschema.compile(json.loads(printed))
    validate(yaml.safe_load(FULL.replace("slots: 12", "slots: ${SLOTS}")))
    validate(understood(write(FULL))["table"])
    for good, bad in [("layout:", "layuot:"), (": merge", ": mix"), ("slots: 12", "slots: 0")]:
        assert kfanin("check", "-c", write(FULL.replace(good, bad))).returncode == 2
        with pytest.raises(fastjsonschema.JsonSchemaValueException):
            validate(yaml.safe_load(FULL.replace(good, bad)))


def test_every_key_is_in_the_reference():
    def paths(schema, prefix=""):
        for name, inner in schema["properties"].items():
            if "properties" in inner:
                yield from paths(inner, f"{prefix}{name}.")
            else:
                yield prefix + name

    schema = json.loads(kfanin("table-schema").stdout)
    names = [*paths(schema), *paths(schema["properties"]["routes"]["items"])]
    assert "key.select" in names
    assert [name for name in names if f"`{name}`" not in REFERENCE] == []
