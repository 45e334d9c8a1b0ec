"""Follows a page of docs/guides/ as its reader would: block by block, in one shell, in an empty folder.

| A block of code | Is |
|---|---|
| after a paragraph that ends in "`name.ext`:" | written to that file |
| `sh` | run in the shell, which keeps its variables, folder and background jobs |
| `python` | run as a program of its own |
| `text` or `json` | looked for in what the last command or program printed |
| after the comment `<!-- not run: WHY -->` | passed over |

In shown output, spaces and line breaks don't count, and `...` stands for anything. After the comment
`<!-- figures vary -->`, each number stands for any number, and the lines that draw a table don't count either.
`<!-- rows vary -->` is for a ranking: its figures vary, and so do its marks of significance and the order of its lines.
"""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tests.docs import ROOT

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
FILE_NAME = re.compile(r"`([\w./-]+\.\w+)`:$")
NUMBER = re.compile(r"[-+]?\d*\.?\d+(?:[,.]\d+)*(?:e[-+]?\d+)?")
MARKS = re.compile("[†+△]")
TABLE_RULES = re.compile(r"[\u2500-\u257f]|-{3,}")


@dataclass
class Step:
    language: str
    code: str
    lead_in: str  # the paragraph before the block
    printed: str = ""


def steps_of(markdown):
    prose_start = 0
    for block in BLOCK.finditer(markdown):
        lead_in = markdown[prose_start : block.start()].rstrip().rpartition("\n\n")[2]
        prose_start = block.end()
        if "<!-- not run: " not in lead_in:
            yield Step(block[1], block[2], lead_in)


def shows(printed, shown, figures_vary=False):
    def squeezed(text):
        if figures_vary:
            text = NUMBER.sub("#", TABLE_RULES.sub("", text))
        return "".join(text.split())

    rest = squeezed(printed)
    for piece in filter(None, map(squeezed, shown.split("..."))):
        _, found, rest = rest.partition(piece)
        if not found:
            return False
    return True


def shows_rows(printed, shown):
    printed = MARKS.sub("", printed)
    return all(shows(printed, row, figures_vary=True) for row in MARKS.sub("", shown).splitlines())


class Reader:
    def __init__(self, steps, shell, folder, scratch):
        self.steps, self.shell, self.folder, self.scratch = steps, shell, folder, scratch
        self.done = []

    def follow(self, until=None):
        """Takes the steps that are left, or stops after the first whose code holds `until`, and returns its output."""
        for step in self.steps:
            self._take(step)
            if until and until in step.code:
                return step.printed
        assert until is None, f"no further step holds {until!r}"

    def printed_by(self, words):
        """The output of the first command or program so far whose code holds the words."""
        return next(step.printed for step in self.done if words in step.code)

    def run(self, commands):
        """Runs commands in the reader's shell, and returns their stdout and stderr together."""
        number = len(list(self.scratch.glob("*.sh")))
        script, log = self.scratch / f"{number}.sh", self.scratch / f"{number}.log"
        script.write_text(commands, encoding="utf-8")
        print(f"source '{script}' >>'{log}' 2>&1 </dev/null; echo done", file=self.shell.stdin, flush=True)
        succeeded = self.shell.stdout.readline()  # a command that fails ends the shell
        printed = log.read_text(encoding="utf-8")
        assert succeeded, f"{commands}\nfailed:\n{printed}"
        return printed

    def _take(self, step):
        if name := FILE_NAME.search(step.lead_in):
            (self.folder / name[1]).write_text(step.code, encoding="utf-8")
        elif step.language == "sh":
            step.printed = self.run(step.code)
            self.done.append(step)
        elif step.language == "python":
            step.printed = self.run(f"python - <<'END_OF_PROGRAM'\n{step.code}END_OF_PROGRAM\n")
            self.done.append(step)
        else:
            assert step.language in ("text", "json"), f"this block is neither a file, code nor output:\n{step.code}"
            printed = self.done[-1].printed
            if "<!-- rows vary -->" in step.lead_in:
                is_shown = shows_rows(printed, step.code)
            else:
                is_shown = shows(printed, step.code, figures_vary="<!-- figures vary -->" in step.lead_in)
            assert is_shown, f"The guide shows:\n{step.code}\nPrinted:\n{printed}"


@contextmanager
def reading(page, tmp_path, substitutions=None, environment=None):
    """A `Reader` at the top of the page. Whatever the guide has left running is stopped at the end.

    `substitutions` maps words of the page to what is run, and expected, in their place: a free port, or small data for
    a command that takes hours.
    """
    markdown = (ROOT / "docs" / "guides" / page).read_text(encoding="utf-8")
    for written, substitute in (substitutions or {}).items():
        assert written in markdown, f"{page} no longer holds {written!r}"
        markdown = markdown.replace(written, substitute)

    folder, scratch = tmp_path / "folder", tmp_path / "steps"
    folder.mkdir()
    scratch.mkdir()
    variables = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT),
        "COLUMNS": "120",
    }
    with subprocess.Popen(
        ["bash", "-e", "-o", "pipefail"],
        cwd=folder,
        env=os.environ | variables | (environment or {}),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as shell:
        try:
            yield Reader(steps_of(markdown), shell, folder, scratch)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGTERM)
