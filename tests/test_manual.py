"""Runs the manual's examples, and holds the code to the architecture that it describes."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
from graphlib import TopologicalSorter

import pytest

import lineal
from support import REFERENCE, ROOT

PAGES = {
    path.name: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
RELEASED = json.loads((REFERENCE / "examples_0.1.0.json").read_text())
PACKAGE = ROOT / "python" / "lineal"


def examples(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL))


def run_examples(python, shell, folder):
    shutil.copytree(ROOT / "examples", folder / "examples")
    commands = [line for line in shell.splitlines() if line.startswith("lineal ")]
    path = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    for command in ([sys.executable, "-c", python], ["sh", "-ec", "\n".join(commands)]):
        result = subprocess.run(
            command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page, "(?:python|sh)")])
def test_examples_run(page, tmp_path):
    run_examples(examples(page, "python"), examples(page, "sh"), tmp_path)


@pytest.mark.parametrize("page", RELEASED)
def test_the_released_examples_still_run(page, tmp_path):
    python = "\n".join(RELEASED[page]["python"])
    python = python.replace(".df == (2, 388)", ".df == (2, 12)")  # 13 clusters: see the changelog
    run_examples(python, "\n".join(RELEASED[page]["sh"]), tmp_path)


def test_the_reference_names_everything_public():
    assert [
        name for name in lineal.__all__ if not re.search(rf"\b{name}\b", PAGES["reference.md"])
    ] == []


def module_name(path):
    return ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__")


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("lineal."):
            module = node.module.removeprefix("lineal.")
            folder = PACKAGE.joinpath(*module.split("."))
            for name in (alias.name for alias in node.names):
                yield f"{module}.{name}" if (folder / f"{name}.py").exists() else module


def test_imports_run_one_way():
    table = PAGES["architecture.md"].partition("## C++")[0]
    layers = [
        name
        for row in re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)
        for name in re.findall(r"`(\w+)`", row)
    ]
    graph = {module_name(path): set(imports_of(path)) for path in PACKAGE.rglob("*.py")}
    upward = [
        (module, imported)
        for module, imports in graph.items()
        for imported in imports
        if module[0] != "_"
        and layers.index(imported.split(".")[0]) > layers.index(module.split(".")[0])
    ]
    assert upward == [("results.fit", "report")]
    graph["results.fit"].remove("report")
    TopologicalSorter(graph).prepare()  # raises on a cycle
