"""The manual's pages, and a reader who does as they say."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(page):
    """Each fenced block, as its language and its text."""
    return re.findall(r"^```(\w*)\n(.*?)^```$", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def follow(page, folder, instead=None):
    """Run a page's commands and snippets in order, saving each YAML block that names its file. Returns their output."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    printed = []
    for language, text in blocks(page):
        for shown, done in (instead or {}).items():
            text = text.replace(shown, done)
        if language == "yaml" and (named := re.match(r"# (\S+\.yaml)\n", text)):
            (folder / named[1]).write_text(text)
        elif language in ("sh", "python"):
            script = re.sub(r"^(.*?) +# exits with (\d)$", r"(set +e; \1; test $? = \2)", text, flags=re.MULTILINE)
            line = ["bash", "-ec", script] if language == "sh" else [sys.executable, "-c", text]
            done = subprocess.run(line, cwd=folder, env=environment, capture_output=True, text=True, check=False)
            assert done.returncode == 0, f"{text}\n{done.stdout}\n{done.stderr}"
            printed.append(done.stdout + done.stderr)
    return printed


def snippets(page, **given):
    """Run a page's Python in this process, with the names that it takes for granted. Returns those that it leaves."""
    for text in (text for language, text in blocks(page) if language == "python"):
        exec(text, given)
    return given
