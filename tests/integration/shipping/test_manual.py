"""The manual's route tables, command lines and links are real."""

import re
import shlex

import pytest
import yaml

from harness.cache import ROOT
from harness.companies import origins
from harness.proxy import commands, kfanin, overlaid

PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/**/*.md")])
FILES = sorted([*ROOT.glob("examples/*.yaml"), *ROOT.glob("docker/**/routes.yaml")])
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)
SPAN = re.compile(r"`([^`]+)`")

# What a fragment of a table may take for granted.
SURROUNDINGS = {
    "upstream": {"bootstrap": "kafka:9092"},
    "schema_registry": {"url": "http://registry:8081"},
    "origins": origins(),
}


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(ROOT)))


def check(path):
    """Returns the complaint, if there is one. Every variable is set."""
    variables = dict.fromkeys(re.findall(r"\$\{(\w+)\}", path.read_text()), "value")
    result = kfanin("check", "--no-secrets", "-c", path, env=variables)
    return result.stderr if result.returncode else None


def completed(text):
    """The tables that a block stands for: a whole one, some sections, or a list of routes."""
    lines = text.splitlines()
    if len(lines) > 1 and len({line.split(":")[0] for line in lines}) == 1:
        return [table for line in lines for table in completed(line)]  # one key's alternatives
    parsed = yaml.safe_load(text)
    fragment = {"routes": parsed} if isinstance(parsed, list) else parsed
    if {"upstream", "routes"} <= fragment.keys():
        return [text]
    plain_route = {"routes": [{"topic": "orders", "source": "orders_{empresa}"}]}
    return [yaml.safe_dump(overlaid(SURROUNDINGS | plain_route, fragment), sort_keys=False)]


def table_problems(text, directory):
    """A block that is some other YAML is marked `yml`."""
    tables = [t for kind, block in FENCE.findall(text) if kind == "yaml" for t in completed(block)]
    for table in tables:
        (directory / "routes.yaml").write_text(table)
        if complaint := check(directory / "routes.yaml"):
            yield f"{complaint}{table}"


def command_lines(text):
    """The words after `kfanin`, wherever a code span or a line of shell runs it."""
    lines = [span.replace("\n", " ") for span in SPAN.findall(FENCE.sub("", text))]
    for kind, block in FENCE.findall(text):
        joined = block.replace("\\\n", " ").splitlines()
        if kind == "sh":
            lines += joined
        elif kind == "console":
            lines += [line[2:] for line in joined if line.startswith("$ ")]
    start = r"(?:^|&& |\| |-- |sudo )\s*(?:\w+=\S* )*(?:\S*(?:build|bin)/)?kfanin +"
    for line in lines:
        for rest in re.findall(start + r"((?:'[^']*'|\"[^\"]*\"|[^|&;>#])+)", line):
            yield [word.strip("[]") for word in shlex.split(rest)]


def command_problems(text):
    for words in command_lines(text):
        if words[0] in ("--help", "--version", "COMMAND"):
            continue
        # A first word alone, such as "import", may stand for its commands.
        names = [n for n in commands() if n.split()[: len(words)] == words[: len(n.split())]]
        if not names:
            yield f"no such command: {words}"
            continue
        for flag in (word.split("=")[0] for word in words if re.match(r"--?[a-zA-Z]", word)):
            if flag not in commands()[names[0]]:
                yield f"{names[0]} has no {flag}"


def anchors(text):
    """As GitHub names them."""
    found = set()
    for heading in re.findall(r"^#+ (.*)", FENCE.sub("", text), re.M):
        plain = re.sub(r"[^\w -]", "", re.sub(r"\]\(.*?\)", "", heading.lower())).replace(" ", "-")
        names = (f"{plain}-{repeat}" if repeat else plain for repeat in range(len(found) + 1))
        found.add(next(name for name in names if name not in found))
    return found


def link_problems(text, page):
    prose = SPAN.sub("", FENCE.sub("", text))
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)", prose):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target.read_text())):
            yield f"broken link: {link}"


def problems(page, directory):
    text = page.read_text()
    return [*table_problems(text, directory), *command_problems(text), *link_problems(text, page)]


@each(FILES)
def test_a_shipped_table_passes_check(path):
    assert check(path) is None


@each(PAGES)
def test_a_page_has_real_tables_commands_and_links(path, tmp_path):
    assert problems(path, tmp_path) == []


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("```yaml\nlisten: {prot: 1}\n```", "prot"),
        ("```yaml\n- {topic: a, source: b, layout: pile}\n```", "pile"),
        ("```yaml\nledger: {paht: a}\nledger: {topic: b}\n```", "paht"),
        ("Run `kfanin chek -c FILE`.", "no such command"),
        ("```sh\nmake && build/kfanin check -c a \\\n  --agianst b\n```", "has no --agianst"),
        ("```console\n$ kfanin import ksql a --topics b\n```", "has no --topics"),
        ("[a](missing.md)", "broken link"),
        ("# Title\n[a](#title) [b](#tilte)", "#tilte"),
    ],
)
def test_a_mistake_is_found(text, problem, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(text)
    (found,) = problems(page, tmp_path)
    assert problem in found
