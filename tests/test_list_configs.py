"""The configs for data sets that are published as lists, on generated images."""

import pytest
import yaml
from projects import read_csv_rows, run_jobs, write_digits

from domainpath.workflow.home import HOME

DOMAINNET = ("clipart", "infograph", "painting", "quickdraw", "real", "sketch")
# Each list, the directory that its paths start from, and its images' directory in that.
LAYOUTS = {
    "office_home": [
        (f"{d.replace(' ', '_')}.txt", ".", d) for d in ("Art", "Clipart", "Product", "Real World")
    ],
    "visda": [(f"{d}/image_list.txt", d, ".") for d in ("train", "validation")],
    "domainnet": [(f"{d}_{part}.txt", ".", d) for d in DOMAINNET for part in ("train", "test")],
}


@pytest.mark.parametrize(
    ("name", "pairs"),
    [("office_home", 12), ("visda", 1), pytest.param("domainnet", 30, marks=pytest.mark.slow)],
)
def test_shipped_config_reads_published_lists(tmp_path, name, pairs):
    root_directory = tmp_path / "data" / name
    for number, (list_file, root, directory) in enumerate(LAYOUTS[name]):
        images = root_directory / root / directory
        before = set(images.glob("*/*.png"))
        write_digits(images, per_class=4, classes=2, start=4 * number)
        files = sorted(set(images.glob("*/*.png")) - before)
        (root_directory / list_file).write_text(
            "".join(f"{f.relative_to(root_directory / root)} {f.parent.name[-1]}\n" for f in files)
        )
    config = yaml.safe_load((HOME / f"config/{name}.yaml").read_text())
    config["experiments"][name] |= {"features": {"kind": "pixels", "size": 8}, "methods": ["source_knn"]}
    run_jobs(tmp_path, config)
    accuracies = [float(row["accuracy"]) for row in read_csv_rows(tmp_path / f"results/{name}/scores.csv")]
    assert len(accuracies) == pairs and min(accuracies) > 0.7
