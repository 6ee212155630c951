"""Reads an experiment's intermediates, and caches what several outputs need."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from PIL import Image, ImageOps

from domainpath.evaluation.comparison import select_variant
from domainpath.evaluation.scores import ScoreFile, Scores
from domainpath.io import hdf5
from domainpath.io.images import UnreadableImageError, load_image
from domainpath.io.intermediates import Samples, read_samples
from domainpath.io.samples import EYE_COLUMNS
from domainpath.study import DomainFiles, Pair, Run, Study
from domainpath.utils.types import Array


def format_pair(pair: Pair) -> str:
    """Format a pair as "source → target", for titles.

    Parameters
    ----------
    pair : tuple of str
        The names of the source and the target.

    Returns
    -------
    str
    """
    return " → ".join(pair)


class ScoredRun(NamedTuple):
    """A run with its part of the score file.

    ``scores`` is None if no label was withheld, and ``label_free_score`` outside a sweep. ``skip_reason``
    is "" unless the run is a sweep variant that could not be fitted.
    """

    run: Run
    scores: Scores | None
    label_free_score: float | None
    skip_reason: str

    @property
    def accuracy(self) -> float | None:
        return float(self.scores["trials"]["accuracy"].mean()) if self.scores else None


class SweepSelection(NamedTuple):
    """A ``VariantSelection`` for one method and pair, with runs in place of indices."""

    selected: ScoredRun
    best: ScoredRun | None
    loss: float | None


class Results:
    """The intermediates of one experiment.

    Attributes
    ----------
    study : Study
        Its ``runs`` are those that could be fitted; the others are added to its ``impossible``.
    scored_runs : list of ScoredRun
        One for every planned run.
    read_tree : callable
        ``hdf5.read_tree`` with a cache.
    """

    def __init__(self, study: Study) -> None:
        file: ScoreFile = hdf5.read_tree(study.scores)
        label_free = {key: float(score) for key, score in file["label_free"].items()}
        self.scored_runs = [
            ScoredRun(run, file["runs"].get(key), label_free.get(key), str(file["impossible"].get(key, "")))
            for key, run in zip(map(str, range(len(study.runs))), study.runs, strict=True)
        ]
        self._scores = {(each.run.pair, each.run.name): each.scores for each in self.scored_runs}
        skipped = {each.run.name: each.skip_reason for each in self.scored_runs if each.skip_reason}
        runs = [each.run for each in self.scored_runs if not each.skip_reason]
        self.study = replace(study, runs=runs, impossible=study.impossible | skipped)
        self.read_tree, self._read_samples = cache(hdf5.read_tree), cache(read_samples)

    def get_scores(self, run: Run) -> Scores | None:
        """Return the scores of a run.

        Parameters
        ----------
        run : Run
            It is identified by its pair and name.

        Returns
        -------
        Scores or None
            None if no label was withheld from it, or it could not be fitted.
        """
        return self._scores[run.pair, run.name]

    def list_scores(self) -> list[tuple[Run, Scores]]:
        """Return the runs that have scores, each with its scores."""
        return [(each.run, each.scores) for each in self.scored_runs if each.scores]

    def get_scored_pairs(self) -> set[Pair]:
        """Return the pairs for which any run has scores."""
        return {run.pair for run, _ in self.list_scores()}

    def read_scenarios(self, run: Run) -> list[str]:
        """Read the scenario of each trial of a run.

        Parameters
        ----------
        run : Run

        Returns
        -------
        list of str
            Keys of ``SCENARIOS``; empty if the experiment has no scenarios.
        """
        if "scenario" not in self.read_tree(run.splits, "trials/0"):
            return []
        trials = self.read_tree(run.splits, "trials")
        return [str(trials[str(index)]["scenario"]) for index in range(len(trials))]

    def list_sweep_selections(self) -> list[SweepSelection]:
        """Return, for each pair and swept method, the variant that the label-free score selects."""
        groups, selections = defaultdict(list), []
        for each in self.scored_runs:
            if each.label_free_score is not None:
                groups[each.run.pair, each.run.family].append(each)
        for variants in groups.values():
            selected, best, loss = select_variant(
                [each.label_free_score or 0 for each in variants], [each.accuracy for each in variants]
            )
            selections.append(
                SweepSelection(variants[selected], None if best is None else variants[best], loss)
            )
        return selections

    def list_domains(self) -> list[DomainFiles]:
        """Return the sources and targets of the runs, one for each name."""
        return list(
            {side.name: side for run in self.study.runs for side in (run.source, run.target)}.values()
        )

    def read_samples(self, domain: DomainFiles) -> Samples:
        """Read all samples of a domain, including those without a row of features.

        Parameters
        ----------
        domain : DomainFiles

        Returns
        -------
        Samples
            It is cached, and must not be modified.
        """
        return self._read_samples(domain.samples, domain.features)

    def get_sample_indices(self, domain: DomainFiles) -> Array:
        """Map the rows of a domain's features to its samples.

        Parameters
        ----------
        domain : DomainFiles

        Returns
        -------
        int array of shape (n_rows,)
            Ascending indices into the table of ``read_samples``.
        """
        return self.read_samples(domain).get_readable_indices()

    def iter_problems(self) -> Iterator[tuple[str, str, str]]:
        """Yield the domain, path and problem of each sample without a row of features."""
        for domain in self.list_domains():
            samples = self.read_samples(domain)
            for path, problem in zip(samples.table["path"], samples.problems, strict=True):
                if problem:
                    yield domain.name, path, problem

    def load_image(self, domain: DomainFiles, sample_index: int, min_side: int) -> Image.Image:
        """Load a sample's image, video frame or box, with the domain's blur and alignment applied.

        Parameters
        ----------
        domain : DomainFiles
            A domain of images.
        sample_index : int
            The row of the domain's table.
        min_side : int
            The side, in pixels, to which a JPEG may be reduced in decoding.

        Returns
        -------
        Image

        Raises
        ------
        OSError
            If the file has become unreadable since its extraction.
        """
        samples = self.read_samples(domain)
        path = samples.files[sample_index]
        eyes = (
            tuple(float(samples.table[name][sample_index]) for name in EYE_COLUMNS)
            if domain.domain.align
            else None
        )
        try:
            return load_image(path, min_side, domain.domain, eyes)
        except UnreadableImageError as error:
            raise OSError(f"{path} changed during the run ({error}). Run again.") from None

    def load_thumbnail(self, domain: DomainFiles, sample_index: int, side: int) -> Image.Image:
        """Load a sample's image, scaled and padded with white to a square.

        Parameters
        ----------
        domain, sample_index
            As in ``load_image``.
        side : int
            In pixels.

        Returns
        -------
        Image
            Of mode RGB.
        """
        image = self.load_image(domain, sample_index, side).convert("RGB")
        size = [max(1, round(length * side / max(image.size))) for length in image.size]
        return ImageOps.pad(image.resize(size, reducing_gap=2), (side, side), color="white")
