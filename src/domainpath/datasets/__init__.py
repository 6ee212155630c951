"""The named benchmark sets: their origins and their domains. docs/datasets.md gives the credits."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from domainpath.datasets import grocery, office, pie, plants
from domainpath.io.class_names import sort_class_names
from domainpath.io.domain import Domain, Table


@dataclass(frozen=True)
class Archive:
    """The files to take from one commit of a GitHub repository.

    Attributes
    ----------
    repository, commit : str
    directory : str
        The directory in the repository that ``patterns`` are relative to.
    patterns : tuple of str
        Glob patterns of the files.
    digest : str
        ``hash_directory`` of the extracted files.
    select_files : callable, optional
        Takes the matching files' names, and returns the destination of each file to extract.
    """

    repository: str
    commit: str
    directory: str
    patterns: tuple[str, ...]
    digest: str
    select_files: Callable[[list[str]], dict[str, str]] | None = None


@dataclass(frozen=True)
class Benchmark:
    """A named data set.

    Attributes
    ----------
    archives : list of Archive
    domains : dict
        The keys of each domain, with ``path`` relative to the set's directory.
    add_columns : callable, optional
        Adds columns that the files lack to a domain's table.
    first_classes : tuple of str
        The classes that open-set splits take first.
    postprocess : callable, optional
        Writes derived files into the set's directory after the download.
    """

    archives: list[Archive]
    domains: dict[str, dict[str, Any]] = field(default_factory=dict)
    add_columns: Callable[[Table, Domain], Table] | None = None
    first_classes: tuple[str, ...] = ()
    postprocess: Callable[[Path], None] | None = None


OFFICE_DOMAINS = ("amazon", "dslr", "webcam")
PLANT_PATTERNS = ("*/*.jpg", "*/*.JPG", "*/*.jpeg", "*/*.png")
GROCERY_ARCHIVE = Archive(
    "marcusklasson/GroceryStoreDataset",
    "fc80ba90f803d79d0383df52c5a4ac5de99ff6fc",
    "dataset",
    ("classes.csv", "test.txt", "iconic-images-and-descriptions/**/*.jpg", "test/**/*.jpg"),
    "7715e9060930bbca00906cea06fbd3c1097fc275ba1a418643b5cf67bd973fb6",
)
GROCERY_DOMAINS: dict[str, dict[str, Any]] = {
    "catalog": {"path": "iconic-images-and-descriptions", "class_level": -1},
    "shop": {"path": "test", "class_level": -1},
}
GROCERY_CLASSES = f"{{data_dir}}/grocery_described/{grocery.DESCRIPTIONS_FILE}"

BENCHMARKS = {
    "office_caltech_images": Benchmark(
        [
            Archive(
                "ChristophRaab/Office_Caltech_DA_Dataset",
                "91ad5c3f5b7b205083692e2aa62630692596cb1a",
                ".",
                ("*/*/*.jpg",),
                "32050b93d861d712435d35d6479b816779fec1febb80a6eea1a131bccd67947c",
            )
        ],
        {"caltech": {"path": "Caltech"}, **{name: {"path": name} for name in OFFICE_DOMAINS}},
    ),
    "office_caltech_surf": Benchmark(
        [
            Archive(
                "alecamo97/Optimal-Transport-Office-Caltech-dataset",
                "e3178ef83f02079b423200c7411b6a2f0d22e0dc",
                "Surf",
                ("*.mat",),
                "59c04c9bcc047bdd20b1996e1613a59ebf14119aaf508c172c0049c54dcd1f79",
            )
        ],
        {
            "caltech": {"path": "caltech10.mat", "histogram": True},
            **{name: {"path": f"{name}.mat", "histogram": True} for name in OFFICE_DOMAINS},
        },
    ),
    "office_caltech_splits": Benchmark(
        [
            Archive(
                "jhoffman/MaxMarginDomainTransforms",
                "73fed23388ea8c0794976cf0d5f908637502ca1a",
                "DataSplitsOfficeCaltech",
                (office.SPLITS_PATTERN,),
                "b6849b53178259867e741675985a095f93b16f9080cadc91b43dbf8f9e8f2ec5",
            )
        ],
    ),
    "office31_images": Benchmark(
        [
            Archive(
                "syorami/DDC-transfer-learning",
                "9090f7fdd7c149c6158c5145b516abee97bb0944",
                "data/Office31",
                ("*/images/*/*.jpg",),
                "bfaaf0e3b1acdd5ed09c8654975a719909f2249a130c4e31037d66551b5193d6",
            )
        ],
        {name: {"path": f"{name}/images"} for name in OFFICE_DOMAINS},
        office.add_image_instances,
        office.SHARED_CLASSES,
    ),
    "office31_surf": Benchmark(
        [
            Archive(
                "samrudh/ARC-t-paper-implementation",
                "ee6748f9a19ccea89c44027ae3f3f2b2a673ed12",
                ".",
                ("input_asymmetri_transform.mat", office.CORRESPONDENCES_FILE),
                "a404ac30c56c441630d57275e53ca9de24c1f365f5e632dd4b48182fde863065",
            )
        ],
        {
            name: {
                "path": "input_asymmetri_transform.mat",
                "variable": f"X{side}",
                "label_variable": f"y{side}",
                "histogram": True,
            }
            for name, side in (("webcam", "A"), ("dslr", "B"))
        },
        office.add_histogram_instances,
    ),
    "pie32": Benchmark(
        [
            Archive(
                "Zavier-Ong/EE5907-Pattern-Recognition-P2",
                "06b85b2b480b2d14eca3d26bf60666063be9d764",
                "PIE",
                ("*/*.jpg",),
                "d466a75c24d6e05098e6109beef9334551dfd8313ef9ca541c58a7f470815590",
            )
        ],
        {pose: {"path": ".", "where": {"pose": pose}} for pose in pie.POSES},
        pie.add_shot_columns,
    ),
    "usps_mnist": Benchmark(
        [
            Archive(
                "caokangx/MK-MMCD-MEDA",
                "61bc949ec59a3b030476a04bb1dd647a1990eeca",
                "data",
                ("USPS_vs_MNIST.mat",),
                "28828311a2729a77a801b826f2778f78a10edcf0c010946c7622f70422045831",
            )
        ],
        {
            name: {"path": "USPS_vs_MNIST.mat", "variable": f"X_{side}", "label_variable": f"Y_{side}"}
            for name, side in (("usps", "src"), ("mnist", "tar"))
        },
    ),
    "pacs": Benchmark(
        [
            Archive(
                "MachineLearning2020/Homework3-PACS",
                "d586a6cf3db84896fb6cc465c7bf51bdaf6d65d8",
                "PACS",
                ("*/*/*.jpg", "*/*/*.png"),
                "27e3f05f20831e918d71260715d5c2c27210a0ffcfd27aa93df5db0859926a25",
            )
        ],
        {name: {"path": name} for name in ("art_painting", "cartoon", "photo", "sketch")},
    ),
    "grocery": Benchmark([GROCERY_ARCHIVE], GROCERY_DOMAINS),
    "grocery_described": Benchmark(
        [
            replace(
                GROCERY_ARCHIVE,
                patterns=(*GROCERY_ARCHIVE.patterns, "iconic-images-and-descriptions/**/*_Description.txt"),
                digest="46c93d216c7052fb41f7782344fb35b4ea04fe548c3e3b09d0d78ffc6fc3ef58",
            )
        ],
        GROCERY_DOMAINS | {"catalog": GROCERY_DOMAINS["catalog"] | {"classes": GROCERY_CLASSES}},
        postprocess=grocery.write_descriptions,
    ),
    "plants": Benchmark(
        [
            Archive(
                "gabrieldgf4/PlantVillage-Dataset",
                "825c387b026b01570caa85ab7fdba5cb594adab0",
                ".",
                PLANT_PATTERNS,
                "86d9aca120df0b5f8367cd21c874886cd7ce2a2f67e4c70c866ae85a42e81a07",
                partial(plants.select_plant_images, "lab"),
            ),
            Archive(
                "pratikkayal/PlantDoc-Dataset",
                "5467f6012d78d1c446145d5f582da6096f852ae8",
                "train",
                PLANT_PATTERNS,
                "268060c39f3d35b68299c4e0bb106631fafee4537c63256d1987fc143ef2ca10",
                partial(plants.select_plant_images, "field"),
            ),
        ],
        {name: {"path": name} for name in ("lab", "field")},
    ),
}


def add_benchmark_columns(table: Table, domain: Domain) -> Table:
    """Add the columns, such as ``instance`` or ``pose``, that a benchmark set's files lack.

    Parameters
    ----------
    table : Table
        All of the domain's samples, before ``where`` selects among them. It is not modified.
    domain : Domain

    Returns
    -------
    Table
        ``table`` itself unless ``domain.benchmark`` names a set with ``add_columns``.
    """
    add_columns = BENCHMARKS[domain.benchmark].add_columns if domain.benchmark in BENCHMARKS else None
    return add_columns(table, domain) if add_columns else table


def get_class_order(benchmark: str | None, classes: Iterable[str]) -> list[str]:
    """Order classes for open-set splits.

    Parameters
    ----------
    benchmark : str or None
        A key of ``BENCHMARKS``; any other value has no ``first_classes``.
    classes : iterable of str

    Returns
    -------
    list of str
        The distinct names: the set's ``first_classes``, then the rest in natural order.
    """
    names = sort_class_names(classes)
    first = BENCHMARKS[benchmark].first_classes if benchmark in BENCHMARKS else ()
    return [name for name in first if name in names] + [name for name in names if name not in first]
