"""The examples in the manual and in the docstrings run, and the manual's links resolve."""

import doctest
import importlib
import re
import shlex
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from typer.testing import CliRunner

from scripts.maintenance.public_api import PACKAGES, list_public_objects
from scripts.maintenance.reference import compute_anchor, get_page_path

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("data/*.md"), *ROOT.glob("docs/**/*.md")])
MANUAL_PAGES = [
    ROOT / "README.md",
    *sorted(set(ROOT.glob("docs/**/*.md")) - {get_page_path(package) for package in PACKAGES}),
]
DOCTEST_MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for package in PACKAGES
    for path in sorted((ROOT / package).rglob("*.py"))
    if b">>> " in path.read_bytes()
]


def get_page_id(page):
    return page.relative_to(ROOT).as_posix()


def parse_page(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def list_examples(page):
    """Return the page's Python blocks as code objects and its commands as argument lists, in order."""
    examples = []
    for token in parse_page(page):
        if token.info == "python":  # the padding gives tracebacks the page's line numbers
            examples.append(compile("\n" * (token.map[0] + 1) + token.content, page, "exec"))
        elif token.info == "sh":
            lines = re.findall(r"^(?:embinterp|gnn-explain) .*", token.content.replace("\\\n", ""), re.M)
            examples += [shlex.split(line, comments=True) for line in lines]
    return examples


def list_broken_links(page):
    """Return the page's relative links whose file or anchor does not exist."""
    inline_tokens = [child for token in parse_page(page) for child in token.children or []]
    urls = filter(None, (token.attrGet("href") or token.attrGet("src") for token in inline_tokens))
    anchors_by_path, broken_links = {}, []
    for url in urls:
        if url.startswith(("http:", "https:")):
            continue
        relative_path, _, anchor = url.partition("#")
        path = page.parent / relative_path if relative_path else page
        if anchor and path.is_file() and path not in anchors_by_path:
            tokens = parse_page(path)
            headings = [tokens[i + 1] for i, token in enumerate(tokens) if token.type == "heading_open"]
            anchors_by_path[path] = {compute_anchor(heading.content) for heading in headings}
        if not path.exists() or (anchor and anchor not in anchors_by_path.get(path, ())):
            broken_links.append(url)
    return broken_links


@pytest.fixture
def example_environment(tmp_path, monkeypatch):
    """Use an empty directory and one thread. Torch's threads spin if other test workers occupy the cores."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("os.process_cpu_count", lambda: 1)


@pytest.mark.parametrize("page", list(filter(list_examples, MANUAL_PAGES)), ids=get_page_id)
def test_examples_run(page, example_environment):
    namespace = {"__name__": "__main__"}
    for example in list_examples(page):
        if isinstance(example, list):
            program, *arguments = example
            app = importlib.import_module(f"{program.replace('-', '_')}.cli.app").app
            result = CliRunner().invoke(app, arguments, catch_exceptions=False)
            assert result.exit_code == 0, f"{shlex.join(example)}\n{result.output}"
        else:
            exec(example, namespace)


@pytest.mark.parametrize("module_name", DOCTEST_MODULES)
def test_doctests_pass(module_name, example_environment):
    result = doctest.testmod(importlib.import_module(module_name), verbose=False)
    assert result.attempted
    assert not result.failed


def test_manual_imports_only_public_objects():
    public_objects = [item for package in PACKAGES for item in list_public_objects(package).values()]
    text = "\n".join(page.read_text(encoding="utf-8") for page in MANUAL_PAGES)
    imports = re.findall(r"^from ((?:embinterp|gnn_explain)\S*) import ([\w, ]+)", text, re.M)
    assert imports
    assert not {
        f"{module_name}.{name}"
        for module_name, names in imports
        for name in re.findall(r"(\w+)(?: as \w+)?", names)
        if getattr(importlib.import_module(module_name), name, None) not in public_objects
    }


@pytest.mark.parametrize("page", PAGES, ids=get_page_id)
def test_links_resolve(page):
    assert not list_broken_links(page)


def test_missing_files_and_anchors_are_detected(tmp_path):
    (tmp_path / "other.md").write_text("# The `fit` call\n```sh\n# comment\n```\n")
    page = tmp_path / "page.md"
    page.write_text(
        "# Title\n[a](#title) [b](other.md#the-fit-call) [c](other.md#comment) [d](#absent) ![e](absent.png)"
    )
    assert list_broken_links(page) == ["other.md#comment", "#absent", "absent.png"]
