"""Closed-set accuracy of zero-shot, a linear probe, sidl, symm and auto on the same SigLIP2 embeddings."""

import argparse
import json

import numpy as np
import study_data
from timing import print_table

import domainpath
from domainpath.utils.sampling import rank_within_class

SET_TITLES = {"office31": "Office-31", "pacs": "PACS", "grocery": "Grocery", "plants": "plants"}
# For each count of target labels per class: row title -> (method, uses source images, uses class names).
METHODS = {
    0: {
        "`zero_shot`": ("zero_shot", False, True),
        "linear probe (`source_svm`)": ("source_svm", True, False),
        "`sidl`": ("sidl", True, False),
        "`auto`, names alone": ("auto", False, True),
        "`auto`, images alone": ("auto", True, False),
        "`auto`": ("auto", True, True),
    },
    3: {
        "linear probe (`pooled_svm`)": ("pooled_svm", True, False),
        "`sidl`": ("sidl", True, False),
        "`symm`": ("symm", True, False),
        "`auto`": ("auto", True, True),
    },
}
TABLE_TITLES = {0: "No target labels", 3: "Three target labels a class"}


def compute_accuracy(task, label_count, seed, name, uses_images, uses_names):
    """Return the percentage of the unlabelled target rows whose most probable class is right."""
    is_labelled = rank_within_class(task.truth, np.random.default_rng(seed)) < label_count
    method = domainpath.make_method(name, unknowns="none" if name != "auto" else "decide", random_state=seed)
    if "use_target_labels" in method.get_params():
        method.set_params(use_target_labels=True)
    method.fit_domains(
        *((task.source, task.source_labels) if uses_images else (None, None)),
        task.target,
        np.where(is_labelled, task.truth, -1),
        class_embeddings=task.class_embeddings if uses_names else None,
    )
    return 100 * method.score(task.target[~is_labelled], task.truth[~is_labelled])


def describe_sample(data_set):
    sizes = {
        domain: len(study_data.load_rows(data_set, domain)[0]) for domain in study_data.DOMAINS[data_set]
    }
    limits = {domain: f", up to {limit} a class" for domain, limit in study_data.MAX_IMAGES_PER_CLASS.items()}
    return {
        "set": SET_TITLES[data_set],
        "classes": len(study_data.list_class_names(data_set)),
        "pairs": len(study_data.list_pairs(data_set)),
        "images": "; ".join(f"{domain} {size:,}{limits.get(domain, '')}" for domain, size in sizes.items()),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="use all images, and not a seeded sample")
    parser.add_argument("--seed", type=int, default=0, help="of the target labels and the methods")
    parser.add_argument(
        "--only", nargs="+", metavar="METHOD", help="take the other methods from the last run"
    )
    parser.add_argument("--sets", nargs="+", choices=SET_TITLES, default=list(SET_TITLES))
    arguments = parser.parse_args()
    if arguments.full:
        study_data.MAX_IMAGES_PER_CLASS.clear()
        study_data.CACHE_DIRECTORY /= "full"
    path = study_data.CACHE_DIRECTORY / f"method_accuracies_{arguments.seed}.json"
    saved = json.loads(path.read_text()) if path.exists() else {}
    for label_count, methods in METHODS.items():
        rows = []
        for title, method in methods.items():
            means = {}
            for data_set in arguments.sets:
                key = f"{label_count} {title} {data_set}"
                if key not in saved or not arguments.only or method[0] in arguments.only:
                    tasks = (study_data.load_task(data_set, pair) for pair in study_data.list_pairs(data_set))
                    saved[key] = [
                        compute_accuracy(task, label_count, arguments.seed, *method) for task in tasks
                    ]
                    path.write_text(json.dumps(saved))
                means[SET_TITLES[data_set]] = np.mean(saved[key])
            means["mean"] = np.mean([*means.values()])
            rows.append({"method": title} | {column: f"{mean:.1f}" for column, mean in means.items()})
        print_table(TABLE_TITLES[label_count], rows)
    print_table("The images used", [describe_sample(data_set) for data_set in arguments.sets])
    print(f"\nOne trial, with seed {arguments.seed}. A limit for each class means a seeded sample.")


if __name__ == "__main__":
    main()
