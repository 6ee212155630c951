"""Regenerates sections of docs/results.md.

A section lies between ``<!-- generated: NAME -->`` and ``<!-- end: NAME -->``. Its text is the output of
``benchmarks/study_NAME.py``, or for ``papers`` the comparison table of a run of config/papers.yaml.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

BENCHMARKS_DIRECTORY = Path(__file__).resolve().parent
PAGE = BENCHMARKS_DIRECTORY.parent / "docs" / "results.md"


def generate_section(name, options):
    if name == "papers":
        return Path("results/comparison.md").read_text(encoding="utf-8")
    command = [sys.executable, BENCHMARKS_DIRECTORY / f"study_{name}.py", *options]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def replace_section(page, name, text):
    start, end = f"<!-- generated: {name} -->", f"<!-- end: {name} -->"
    return f"{page[: page.index(start)]}{start}\n{text.strip()}\n\n{page[page.index(end) :]}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "name", choices=re.findall(r"<!-- generated: (\w+) -->", PAGE.read_text(encoding="utf-8"))
    )
    parser.add_argument("options", nargs=argparse.REMAINDER, help="passed to the study")
    arguments = parser.parse_args()
    text = generate_section(arguments.name, arguments.options)
    PAGE.write_text(replace_section(PAGE.read_text(encoding="utf-8"), arguments.name, text), encoding="utf-8")
