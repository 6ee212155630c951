"""The product descriptions of the Grocery Store set, as a class list."""

import csv
from pathlib import Path

DESCRIPTIONS_FILE = "descriptions.csv"


def write_descriptions(directory: Path) -> None:
    """Write the class list ``descriptions.csv``, from the text file of each product.

    Parameters
    ----------
    directory : Path
        The extracted set, which receives the file.
    """
    with (directory / DESCRIPTIONS_FILE).open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(("name", "description"))
        for path in sorted(directory.glob("*/**/*_Description.txt")):
            name, text = path.parent.name, " ".join(path.read_text("utf-8").split())
            # Not every description names its product.
            writer.writerow((name, f"{name.replace('-', ' ')}. {text}"))
