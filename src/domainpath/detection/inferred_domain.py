"""The result of inferring a domain's config, and its summary for the user."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from domainpath.io.class_names import DomainLabels, format_truncated_list, sort_class_names
from domainpath.io.domain import Domain, Keys, Table
from domainpath.io.feature_tables import FeatureFile
from domainpath.io.fragments import split_fragment
from domainpath.io.listing import Listing, has_class_directories
from domainpath.io.tables import TABLE_SUFFIXES

MAX_CLASSES_SHOWN = 6


@dataclass
class InferredDomain:
    """A domain as it is read with ``keys``: a ``listing`` of images, or a ``file`` of features.

    ``warnings`` are those of reading it. ``declared_classes`` maps the classes that a source declares by
    name to their descriptions.
    """

    keys: Keys
    table: Table
    listing: Listing | None
    file: FeatureFile | None
    warnings: list[Warning] = field(default_factory=list)
    declared_classes: dict[str, str] = field(default_factory=dict)

    @property
    def domain(self) -> Domain:
        return Domain(**self.keys)

    @property
    def path(self) -> Path:
        return Path(self.keys.get("path", ""))

    @property
    def name(self) -> str:
        """The path or, for a source of class names alone, their file or the word "classes"."""
        classes = self.domain.classes
        return self.domain.path or (classes if isinstance(classes, str) else "classes")

    @property
    def classes(self) -> list[str]:
        return sort_class_names([*self.table["label"], *self.declared_classes])

    @property
    def remarks(self) -> list[str]:
        """The distinct messages of ``warnings``."""
        return list(dict.fromkeys(map(str, self.warnings)))

    @property
    def inferred_keys(self) -> Keys:
        """The keys that the last read inferred."""
        content = self.listing or self.file
        return content.inferred_keys if content else {}

    def get_labels(self) -> DomainLabels:
        """Return the labels in the form that ``match_classes`` takes."""
        return DomainLabels(
            self.name,
            self.table["label"],
            self.domain.exact_labels,
            has_class_directories(self.path, self.domain, self.listing),
            list(self.declared_classes),
        )

    def _describe_samples(self) -> str:
        paths = self.table["path"]
        if self.file:
            return f"{len(paths)} samples of {self.file.X.shape[1]} features"
        fragments = {split_fragment(path)[1].rpartition("&")[2].partition("=")[0] for path in paths}
        nouns = {"": "images", "t": "video frames", "xywh": "boxes"}
        return f"{len(paths)} {' and '.join(nouns[each] for each in sorted(fragments) or [''])}"

    def _describe_label_origin(self) -> str:
        keys = self.inferred_keys | self.keys
        columns, files = keys.get("label_variable"), keys.get("label_file")
        file = ", ".join(files) if isinstance(files, list) else files
        if not columns:
            has_pattern = "{label}" in keys.get("pattern", "")
            tables = self.listing.tables if self.listing else []
            return file or (
                "the files' names" if has_pattern else tables[0].name if tables else "the directories' names"
            )
        kind = (
            "column"
            if Path(file or self.path).suffix.lower() in TABLE_SUFFIXES or self.listing
            else "variable"
        )
        origin = "one column per class" if isinstance(columns, list) else f"the {kind} `{columns}`"
        return f"{origin} of {file}" if file else origin

    def format_summary(self) -> str:
        """Return a line such as "2 classes (bar, ring), 12 images, labels from the column `choice`"."""
        keys, classes, labels = self.inferred_keys | self.keys, self.classes, self.table["label"]
        shown = ", ".join(classes[:MAX_CLASSES_SHOWN] + ["..."] * (len(classes) > MAX_CLASSES_SHOWN))
        parts = [f"{len(classes)} class{'es' * (len(classes) > 1)} ({shown})" if classes else "no labels"]
        parts.append(self._describe_samples())
        if any(labels):
            if "" in labels:
                parts.append(f"{labels.count('')} without a label")
            if without_images := sort_class_names(self.declared_classes.keys() - labels):
                parts.append(f"no image of {format_truncated_list(without_images)}")
            parts.append(f"labels from {self._describe_label_origin()}")
        if keys.get("join_file"):
            parts.append(f"joined with {keys['join_file']} on `{keys['join_on'][0]}`")
        if self.listing and not self.path.is_dir():
            if keys.get("path_column", "path") != "path" and keys.get("header") is not False:
                parts.append(f"paths from `{keys['path_column']}`")
            if keys.get("root", ".") != ".":
                parts.append(f"files in {os.path.normpath(self.listing.root)}")
        return ", ".join(parts)
