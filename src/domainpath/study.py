"""A planned experiment: its runs, and the paths of their cache files and result files."""

from dataclasses import dataclass, field
from typing import Any, Literal

from domainpath.features.base import Feature
from domainpath.io.domain import Domain, Strict
from domainpath.methods.base import Estimator

Pair = tuple[str, str]


@dataclass
class DomainFiles:
    """The cache files of one domain under one feature.

    Attributes
    ----------
    samples, features, codebook
        Paths of the cache files. Only a trainable feature has a codebook.
    feature
        None if the domain is a feature file.
    classes
        The declared classes and their descriptions, including empty class directories.
    has_video
        Whether any sample is a whole video frame.
    """

    name: str
    domain: Domain
    samples: str
    features: str
    feature: Feature | None = None
    codebook: str | None = None
    classes: dict[str, str] = field(default_factory=dict)
    has_video: bool = False


@dataclass(kw_only=True)
class Run:
    """One method on one pair of domains.

    Attributes
    ----------
    name
        ``family``, the method's name in the config, followed by the ``swept`` values.
    splits, classifier, curve
        Paths of the cache files. There is a ``curve`` only if the experiment has learning curves.
    stages
        Paths of the stages that are cached separately, by stage name.
    has_records
        Whether the classifier file contains the fitted state of the first trial.
    """

    source: DomainFiles
    target: DomainFiles
    name: str
    family: str
    swept: dict[str, Any]
    method: Estimator
    splits: str
    stages: dict[str, str]
    classifier: str
    has_records: bool
    min_confidence: float
    curve: str | None = None

    @property
    def pair(self) -> Pair:
        return self.source.name, self.target.name

    def get_result_path(self, directory: str, suffix: str) -> str:
        """Return the path of a result file, relative to the experiment's directory.

        Parameters
        ----------
        directory : {"predictions", "segments", "models"}
        suffix : str
            With its dot.

        Returns
        -------
        str
            ``<directory>/<source>/<target>/<name><suffix>``.
        """
        return f"{directory}/{self.source.name}/{self.target.name}/{self.name}{suffix}"


@dataclass(kw_only=True)
class Published(Strict):
    """Quoted figures: for each method, one value per pair or their mean. ``method`` is the paper's own."""

    table: str
    method: str | None = None
    measure: Literal["accuracy", "open_accuracy", "class_accuracy", "h_score", "auroc"] = "accuracy"
    accuracy: dict[str, list[float | None] | float] = field(default_factory=dict)
    qds: list[float] | None = None


@dataclass(kw_only=True)
class Study:
    """A planned experiment.

    Attributes
    ----------
    pairs
        All configured pairs, including those whose data is not available.
    impossible
        The sweep variants with incompatible settings, and the error message of each.
    ignored
        For each domain, the files in its directory that are not samples.
    review_command
        The shell command that opens this experiment in the review app.
    shifts, qds, scores, figures
        Paths in the cache.
    """

    name: str
    pairs: list[Pair]
    methods: list[str]
    baseline: str | None
    published: Published | None
    breakdown: list[str]
    keep_models: bool
    impossible: dict[str, str]
    simulated: bool = False
    review_command: str = "domainpath review"
    runs: list[Run] = field(default_factory=list)
    ignored: dict[str, list[str]] = field(default_factory=dict)
    shifts: dict[Pair, str] = field(default_factory=dict)
    qds: str | None = None
    scores: str = ""
    figures: str = ""

    def get_primary_run(self, pair: Pair) -> Run:
        """Select the run that represents a pair of domains.

        Parameters
        ----------
        pair : (str, str)
            The source's and the target's name; one of ``list_available_pairs``.

        Returns
        -------
        Run
            That of ``auto``, or else of the paper's own method, or else the last one.
        """
        runs = [run for run in self.runs if run.pair == pair]
        preferred = "auto", self.published and self.published.method
        return next((run for family in preferred for run in runs if run.family == family), runs[-1])

    def list_available_pairs(self) -> list[Pair]:
        """Return the pairs whose data is available."""
        return list(dict.fromkeys(run.pair for run in self.runs))

    def list_cache_files(self, kind: str) -> list[str]:
        """List the experiment's cache files of one kind.

        Parameters
        ----------
        kind : str
            "shift", a stage's name, or a path attribute of ``Run`` or ``DomainFiles``, such as "splits".

        Returns
        -------
        list of str
            Distinct paths, which need not exist yet.
        """
        if kind == "shift":
            return list(self.shifts.values())
        domains = [domain for run in self.runs for domain in (run.source, run.target)]
        paths = [getattr(run, kind, None) or run.stages.get(kind) for run in self.runs]
        return list(filter(None, dict.fromkeys(paths + [getattr(domain, kind, None) for domain in domains])))

    def list_prediction_tables(self) -> dict[str, Run]:
        """Return the runs by the path of their prediction table."""
        return {f"results/{self.name}/{run.get_result_path('predictions', '.csv')}": run for run in self.runs}

    def list_segment_tables(self) -> dict[str, Run]:
        """Return the runs whose target has videos, by the path of their segment table."""
        runs = (run for run in self.runs if run.target.has_video)
        return {f"results/{self.name}/{run.get_result_path('segments', '.csv')}": run for run in runs}

    def list_models(self) -> dict[str, Run]:
        """Return the runs that save a model, by the model's path."""
        runs = (run for run in self.runs if self.keep_models and run.method.storable)
        return {f"results/{self.name}/{run.get_result_path('models', '.h5')}": run for run in runs}

    def list_tables(self) -> list[str]:
        """Return the paths of the experiment's tables."""
        conditions = {
            **dict.fromkeys(("table.csv", "table.md", "table.tex", "scores.csv", "contents.csv"), True),
            "qds.csv": self.shifts or self.qds,
            "sweep.csv": any(run.swept for run in self.runs),
            "curves.csv": any(run.curve for run in self.runs),
        }
        return [f"results/{self.name}/{name}" for name, applies in conditions.items() if applies]

    def list_result_files(self) -> list[str]:
        """Return the paths of all predictions, segments, models and tables."""
        return [
            *self.list_prediction_tables(),
            *self.list_segment_tables(),
            *self.list_models(),
            *self.list_tables(),
        ]
