"""Runs the `sh` and `python` blocks of each page in order, in a folder that holds the example model.

`<!-- file: NAME -->` before a block saves it instead, and `<!-- not run -->` skips it. From the first block that
needs a framework, a page runs only under `tools/test-frameworks`.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^(?:<!-- (.*) -->\n)?```(\w*)\n((?s:.*?))^```$", re.MULTILINE)
FRAMEWORK = re.compile(r"^(?:import|from) (jax|flax|keras|tensorflow|torch|litert_torch)\b", re.MULTILINE)


def parts():
    for page in PAGES:
        blocks = BLOCK.findall(page.read_text())
        light = next((n for n, block in enumerate(blocks) if FRAMEWORK.search(block[2])), len(blocks))
        if any(language in ("sh", "python") and note != "not run" for note, language, _ in blocks[:light]):
            yield pytest.param(blocks[:light], id=page.name)
        if light < len(blocks):
            yield pytest.param(blocks, id=f"{page.name}-frameworks", marks=pytest.mark.frameworks)


@pytest.mark.parametrize("blocks", list(parts()))
def test_page(blocks, tmp_path):
    shutil.copytree(ROOT / "testdata", tmp_path / "testdata")
    shutil.copy(ROOT / "testdata/classifier.mlirbc", tmp_path / "model.mlirbc")
    shutil.copy(ROOT / "testdata/classifier_samples.npz", tmp_path / "samples.npz")
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for note, language, code in blocks:
        if note.startswith("file: "):
            path = tmp_path / note.removeprefix("file: ")
            path.parent.mkdir(exist_ok=True)
            path.write_text(code)
        elif note != "not run" and language in ("sh", "python"):
            (tmp_path / "snippet").write_text(code)
            command = ["bash", "-euo", "pipefail"] if language == "sh" else [sys.executable]
            done = subprocess.run([*command, "snippet"], cwd=tmp_path, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, f"{code}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_leads_here(page):
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
    assert page.parent == ROOT or f"docs/{page.name}" in PAGES[0].read_text()
