"""The base of the baselines that skada provides."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, TypedDict

import numpy as np

from domainpath.errors import InputError
from domainpath.methods.base import UnsupervisedEstimator
from domainpath.methods.staged import Stage, TrainingData
from domainpath.solvers.svm import SVM, compute_svm_scores, fit_svm
from domainpath.utils.arrays import iter_blocks, normalize_rows
from domainpath.utils.pca import compute_principal_axes
from domainpath.utils.sampling import sample_indices
from domainpath.utils.types import SIDES, Array, Count, Positive, Side

SAMPLE_DOMAINS = {"source": 1, "target": -2}  # skada's sample_domain
MAX_COLUMNS = 2048


class FittedAdapter(TypedDict):
    """A fitted skada adapter. It takes rows times ``axes`` if they have more than ``MAX_COLUMNS`` columns."""

    adapter: Any
    axes: Array | None


@dataclass(kw_only=True, eq=False, repr=False)
class SkadaEstimator(UnsupervisedEstimator):
    """One of skada's adapters, then a linear SVM on the adapted rows at unit length.

    It gives predictions but no model file, since a model file holds no pickle.

    Parameters
    ----------
    max_rows : int
        The adapter is fitted on at most this many rows of each domain, and on their 2,048 principal axes
        if they are wider. The SVM gets every labelled row.
    C : float
        Weight of the squared hinge loss.

    Attributes
    ----------
    adapter_ : FittedAdapter
    classifier_ : SVM
    """

    storable: ClassVar[bool] = False

    max_rows: Count = 2000
    C: Positive = 1.0

    adapter_: FittedAdapter = field(init=False)
    classifier_: SVM = field(init=False)

    def get_stages(self) -> tuple[Stage, ...]:
        return (Stage("adapter", self.fit_adapter, inputs=("target",)), *super().get_stages())

    def make_adapter(self, max_components: int) -> Any:
        """Create skada's adapter.

        Parameters
        ----------
        max_components : int
            The upper bound on a subspace's dimension: the fewest rows of a domain, or the column count.

        Returns
        -------
        skada adapter
            Not fitted.
        """
        raise NotImplementedError

    def fit_adapter(self, data: TrainingData) -> FittedAdapter:
        """Fit the adapter to at most ``max_rows`` rows of each domain.

        Parameters
        ----------
        data : TrainingData
            Only its rows are read.

        Returns
        -------
        FittedAdapter

        Raises
        ------
        InputError
            If a domain has fewer than two rows.
        """
        rng = np.random.default_rng(self.random_state)
        samples = [X[sample_indices(len(X), self.max_rows, rng)] for X in (data.source, data.target)]
        X, sizes = np.concatenate(samples, dtype=np.float64), [len(rows) for rows in samples]
        if min(sizes) < 2:
            raise InputError("A domain has one sample only, and this method needs at least two of each.")
        axes = compute_principal_axes(X, MAX_COLUMNS) if X.shape[1] > MAX_COLUMNS else None
        X = X if axes is None else X @ axes
        adapter = self.make_adapter(min(*sizes, X.shape[1]))
        adapter.fit(X, sample_domain=np.repeat(list(SAMPLE_DOMAINS.values()), sizes))
        return {"adapter": adapter, "axes": axes}

    def fit_classifier(self, data: TrainingData) -> SVM:
        X, labels = data.stack_labelled_rows()
        domains = zip(SIDES, np.split(X, [int(np.sum(data.source_labels >= 0))]), strict=True)
        blocks = [
            self.embed_rows(rows[block], side) for side, rows in domains for block in iter_blocks(len(rows))
        ]
        return fit_svm(normalize_rows(np.concatenate(blocks)), labels, self.C)

    def embed_rows(self, X: Array, side: Side) -> Array:
        axes, domains = self.adapter_["axes"], np.full(len(X), SAMPLE_DOMAINS[side])
        X = np.asarray(X if axes is None else X @ axes, np.float64)
        return self.adapter_["adapter"].transform(X, sample_domain=domains, allow_source=True)

    def compute_logits(self, X: Array, side: Side) -> Array:
        return compute_svm_scores(self.classifier_, normalize_rows(self.embed_rows(X, side)))
