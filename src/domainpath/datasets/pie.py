"""The pose, session and light of PIE's crops, which are model-labelled from the images."""

from functools import cache

from domainpath.io.domain import Domain, Table

POSES = ("c05", "c07", "c09", "c27", "c29")
FLASHES = tuple(str(flash) for flash in range(2, 23))


@cache
def _list_shots(subject: str) -> dict[str, tuple[str, str, str]]:
    """Map each of a subject's files to its pose, session and light. Files are numbered in this order."""
    shots = [(pose, "expression", face) for face in ("blink", "neutral", "smile") for pose in POSES]
    shots += [(pose, "lights_off", flash) for pose in POSES for flash in FLASHES]
    shots += [(pose, "lights_on", flash) for pose in ("c05", "c27") for flash in (*FLASHES, "ambient")]
    shots += [(pose, "talking", take) for pose in ("c05", "c27") for take in ("t1", "t2", "t3")]
    if subject == "38":
        missing = {(pose, "lights_off", flash) for pose in ("c07", "c27") for flash in "789"}
        shots = [shot for shot in shots if shot not in missing]
    return {f"{subject}/{number}.jpg": shot for number, shot in enumerate(shots, 1)}


def add_shot_columns(table: Table, domain: Domain) -> Table:
    """Add the columns ``pose``, ``session`` and ``light``.

    Parameters
    ----------
    table : Table
        Its paths are ``<subject>/<number>.jpg``. Any other path gets empty cells.
    domain : Domain
        Unused; ``Benchmark.add_columns`` passes it.

    Returns
    -------
    Table
        A new table.
    """
    shots = [_list_shots(path.partition("/")[0]).get(path, ("", "", "")) for path in table["path"]]
    return table | {name: [shot[i] for shot in shots] for i, name in enumerate(("pose", "session", "light"))}
