"""Classes that a domain declares by name."""

from pathlib import Path

import pytest
from layouts import CLASSES, working_directory, write_file, write_images, write_table  # noqa: F401

from domainpath.detection.domain_inference import infer_domain_config
from domainpath.errors import InputError
from domainpath.io.class_lists import read_declared_classes
from domainpath.io.domain import Domain

NAMES = {"mug": "", "crème brûlée": "", "007": ""}
DESCRIBED = {"mug": "A cup; red, tall", "crème brûlée": "A dessert", "007": ""}


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("c.txt", "mug\ncrème brûlée\n007", NAMES),
        ("c.txt", "# my classes\r\n mug \r\n\r\ncrème brûlée\r\n007\r\nmug\r\n".encode("utf-16"), NAMES),
        ("c.txt", "- mug\n- crème brûlée\n- 007", NAMES),
        ("c.txt", "mug, crème brûlée, 007\n", NAMES),
        ("c.json", '["mug", "crème brûlée", "007"]', NAMES),
        ("c.csv", "Class Name (str),Class ID (int),Image\nmug,0,a\ncrème brûlée,1,b\n007,2,c", NAMES),
        ("c.csv", "id,name\n0,mug\n1,crème brûlée\n2,007", NAMES),
        ("c.txt", "tench, Tinca tinca\ngoldfish", {"tench, Tinca tinca": "", "goldfish": ""}),
        ("c.csv", "mug,A cup; red, tall\ncrème brûlée,A dessert\n007", DESCRIBED),
        ("c.txt", "mug\tA cup; red, tall\ncrème brûlée\tA dessert\n007", DESCRIBED),
        ("c.txt", 'name,description\nmug,"A cup;\nred, tall"\ncrème brûlée,A dessert\n007', DESCRIBED),
        (
            "c.csv",
            'Title\n\nDescription;Name;\n"A cup; red, tall";mug;\nA dessert;crème brûlée;\n;007;',
            DESCRIBED,
        ),
        ("c.yaml", "mug: A cup; red, tall\ncrème brûlée: A dessert\n007:", DESCRIBED),
    ],
)
def test_read_declared_classes_reads_a_file(name, content, expected):
    write_file(name, content)
    assert read_declared_classes(Domain(classes=name), None) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n", "lists no classes"),
        ("name,description\n", "lists no classes"),
        ("mug,a cup\nmug,a robbery", "'mug' is listed twice"),
        ("mug,a cup\n,a lamp", "'a lamp' has no name"),
        ('mug,"a cup\nlamp,a lamp\npen,a pen\n', "unclosed quote"),
    ],
)
def test_read_declared_classes_rejects_an_invalid_file(content, message):
    write_file("c.csv", content)
    with pytest.raises(InputError, match=f"c.csv.*{message}"):
        read_declared_classes(Domain(classes="c.csv"), None)


def test_read_declared_classes_uses_the_spelling_of_the_labels():
    domain = Domain(classes={"Desk Lamp": "a lamp", "7": "a seven", "pen": None})
    classes = read_declared_classes(domain, None, ["desk_lamp", "007"])
    assert classes == {"desk_lamp": "a lamp", "007": "a seven", "pen": ""}


@pytest.mark.parametrize(("parent", "keys"), [("s", {}), ("s/images", {}), ("s/a/b", {"class_level": -1})])
def test_infer_domain_config_keeps_empty_class_directories(parent, keys):
    write_images(parent + "/{c}/{n}.png")
    write_file(f"{parent}/star/.gitkeep", ""), write_file(f"{parent}/notes/readme.md", "")
    Path(parent, "unsorted").mkdir()
    source = infer_domain_config(Path("s"), **keys)
    assert source.classes == [*CLASSES, "star"] and "no image of 'star'" in source.format_summary()


def test_infer_domain_config_ignores_empty_directories_if_a_table_has_the_labels():
    write_images("s/day{half}/{n}.png"), Path("s/day2").mkdir()
    write_table("s/metadata.csv", "file_name,label", "day{half}/{n}.png,{c}")
    assert infer_domain_config(Path("s")).classes == list(CLASSES)


def test_infer_domain_config_accepts_a_source_of_empty_directories():
    Path("s/mug").mkdir(parents=True), Path("s/pen").mkdir()
    assert infer_domain_config(Path("s")).classes == ["mug", "pen"]
