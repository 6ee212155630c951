"""Subspace interpolation via dictionary learning."""

from dataclasses import dataclass, field
from typing import Annotated, Self, TypedDict

import numpy as np
from annotated_types import Ge

from domainpath.methods.dictionary_method import DictionaryMethod
from domainpath.methods.staged import Stage, TrainingData
from domainpath.solvers.metric.kernels import Kernel, compute_kernel, fit_span, project_on_span
from domainpath.solvers.sparse.path import Path, encode_on_path, interpolate_path
from domainpath.solvers.svm import SVM, compute_svm_scores, fit_svm
from domainpath.utils.arrays import iter_blocks, normalize_rows
from domainpath.utils.pca import compute_spectrum
from domainpath.utils.scaling import apply_scaling
from domainpath.utils.types import SIDES, Array, Fraction, Positive, Records, Side

# The RBF kernel is exact up to this many labelled rows; beyond that, a sample of them spans it.
MAX_ANCHORS = 1024


class Components(TypedDict):
    """A code's features are ``(code - mean) @ axes``. ``variances`` are those before any whitening."""

    mean: Array
    axes: Array
    variances: Array


class KernelSVM(SVM):
    """An SVM on a row's kernel values with the ``anchors``."""

    anchors: Array


def synthesize(dictionaries: Array, x: Array, n_nonzero: int, side: Side) -> Array:
    """Reconstruct one normalised row's code with each dictionary on a path.

    Parameters
    ----------
    dictionaries : ndarray of shape (K + 1, n_atoms, n_features)
    x : ndarray of shape (n_features,)
    n_nonzero : int
        Atoms in the code.
    side : {"source", "target"}
        The domain of ``x``, which decides whether it is coded on the first or the last dictionary.

    Returns
    -------
    ndarray of shape (K + 1, n_features), the source's reconstruction first.
    """
    row = np.asarray(x, np.float64).reshape(1, -1)
    return encode_on_path(dictionaries, row, n_nonzero, side)[0] @ dictionaries


def _compute_whitening_factors(variances: Array, max_share: float) -> Array:
    """Whiten descending variances by the least exponent that leaves none above ``max_share`` of their sum."""
    relative = variances / variances[0]
    powers = (power for power in np.linspace(0, 1, 101) if max_share * (relative ** (1 - power)).sum() >= 1)
    return relative ** (-next(powers, 1) / 2)


def _compute_scatter(codes: Array, mean: Array) -> Array:
    centred = (codes[block] - mean for block in iter_blocks(len(codes)))
    return sum((rows.T @ rows for rows in centred), np.zeros((len(mean), len(mean)))) / len(codes)


@dataclass(kw_only=True, eq=False, repr=False)
class SIDL(DictionaryMethod):
    """Subspace interpolation via dictionary learning (Ni, Qiu and Chellappa 2013).

    From the source dictionary, each step codes the target and moves the atoms by the change that
    minimises |residual - codes @ change|^2 + ridge |change|^2. A row is represented by the concatenated
    reconstructions of its code under every dictionary on that path; PCA and an SVM follow.

    Parameters
    ----------
    ridge : float or None
        Larger values give shorter steps. By default 0.2 of an atom's squared weights summed over the
        target, so repeating or rescaling the target leaves the path unchanged. A number is used as it is;
        the paper's 1000 to 2000 suit z-scores of about a thousand rows.
    threshold : float or None
        The path ends at the first step whose |change| is at most this. By default 0.07 sqrt(n_atoms).
    max_steps : int
        Limit on the steps; reaching it gives a warning. With 0, the same pipeline runs on the source
        dictionary alone, which shows what the path contributes.
    energy : float
        Fraction of the variance that PCA keeps.
    max_share : float
        Components are whitened just enough that none holds more of the variance; 1 disables that.
        Without it, illumination outweighs identity in faces.
    kernel : {"rbf", "linear"}
        The SVM's kernel, on rows of unit length.
    width : float
        The RBF kernel's standard deviation.
    C : float
        Weight of the squared hinge loss.

    Attributes
    ----------
    path_ : Path
        The ``dictionaries`` from the source's to the target's, and the residual under each.
    pca_ : Components
    classifier_ : SVM or KernelSVM
    """

    ridge: Positive | None = None
    threshold: Positive | None = None
    max_steps: Annotated[int, Ge(0)] = 50
    energy: Fraction = 0.98
    max_share: Fraction = 0.15
    kernel: Kernel = "rbf"
    width: Positive = 0.6
    C: Positive = 1.0

    path_: Path = field(init=False)
    pca_: Components = field(init=False)

    def get_stages(self) -> tuple[Stage, ...]:
        dictionary_stage, classifier_stage = super().get_stages()
        return (
            dictionary_stage,
            Stage("path", self._fit_path, ("ridge", "threshold", "max_steps"), ("target",)),
            Stage("pca", self.fit_pca, ("energy", "max_share"), ("target",)),
            classifier_stage,
        )

    def _fit_path(self, data: TrainingData) -> Path:
        return interpolate_path(
            data.target,
            self.dictionary_,
            ridge=self.ridge,
            threshold=self.threshold,
            max_steps=self.max_steps,
        )

    def fit_pca(self, data: TrainingData) -> Components:
        """Fit PCA to the augmented rows, with equal weight on both domains.

        An augmented row is its code times [D_0, ..., D_K]. Any matrix with the same Gram matrix gives the
        same geometry, so a square one replaces it and the long rows are never built.

        Parameters
        ----------
        data : TrainingData
            Only its rows are read. ``path_`` must be fitted.

        Returns
        -------
        Components
            The value of ``pca_``: the fewest axes that keep ``energy`` of the variance.
        """
        source, target = self._encode_rows(data.source, "source"), self._encode_rows(data.target, "target")
        mean = (source.mean(axis=0, dtype=np.float64) + target.mean(axis=0, dtype=np.float64)) / 2
        scatter = (_compute_scatter(source, mean) + _compute_scatter(target, mean)) / 2
        dictionaries = self.path_["dictionaries"].astype(float)
        values, vectors = compute_spectrum(np.sum([D @ D.T for D in dictionaries], axis=0))
        root = vectors * np.sqrt(values)
        # The tiny diagonal keeps one axis where all codes are 0.
        variances, axes = compute_spectrum(root.T @ scatter @ root + 1e-300 * np.eye(len(values)))
        cumulative = np.cumsum(variances)
        count = np.searchsorted(cumulative, (self.energy - 1e-9) * cumulative[-1]) + 1
        variances, axes = variances[:count], axes[:, :count]
        whitening = _compute_whitening_factors(variances, self.max_share)
        return {"mean": mean, "axes": root @ axes * whitening, "variances": variances}

    def fit_classifier(self, data: TrainingData) -> SVM:
        rows, labels = data.stack_labelled_rows()
        is_target = np.arange(len(rows)) >= np.sum(data.source_labels >= 0)
        X = np.empty((len(rows), self.pca_["axes"].shape[1]), np.float32)
        for side, indices in zip(SIDES, map(np.flatnonzero, (~is_target, is_target)), strict=True):
            for block in iter_blocks(len(indices)):
                X[indices[block]] = self.embed_rows(rows[indices[block]], side)
        if self.kernel == "linear":
            return fit_svm(X, labels, self.C)
        return self._fit_rbf_svm(X, labels, groups=2 * labels + is_target)

    def _fit_rbf_svm(self, X: Array, labels: Array, groups: Array) -> KernelSVM:
        """Fit the linear SVM to coordinates in the kernel's space, with anchors sampled evenly by group."""
        weights = 1 / np.bincount(groups)[groups]
        rng = np.random.default_rng(self.random_state)
        sample = X[np.sort(rng.choice(len(X), min(len(X), MAX_ANCHORS), False, weights / weights.sum()))]
        _, anchors, basis = fit_span(sample, compute_kernel(sample, sample, self.width), self.width)
        mapped = np.empty((len(X), basis.shape[1]), np.float32)
        for block in iter_blocks(len(X)):
            mapped[block] = project_on_span(X[block], anchors, basis, self.width)
        svm = fit_svm(mapped, labels, self.C)
        coefficients = np.vstack([basis @ svm["weights"][:-1], svm["weights"][-1]])
        # A local kernel's margins shrink as classes are added, which would make it underconfident.
        coefficients *= max(1, len(svm["classes"]) / 10) ** 0.5
        return {"classes": svm["classes"], "weights": coefficients, "anchors": anchors}

    def _encode_rows(self, X: Array, side: Side) -> Array:
        return encode_on_path(self.path_["dictionaries"], X, int(self.path_["n_nonzero"]), side)

    def embed_rows(self, X: Array, side: Side) -> Array:
        codes = self._encode_rows(X.astype(np.float64), side)
        return normalize_rows((codes - self.pca_["mean"]) @ self.pca_["axes"])

    def compute_logits(self, X: Array, side: Side) -> Array:
        X = self.embed_rows(X, side)
        if self.kernel == "rbf":
            X = compute_kernel(X, self.classifier_["anchors"], self.width)
        return compute_svm_scores(self.classifier_, X)

    @property
    def method_(self) -> Self:
        """This estimator, as the documented call of ``synthesize`` names it."""
        return self

    def synthesize(self, records: Records, x: Array, side: Side) -> Array:
        """Reconstruct one raw row in each domain on the path.

        Parameters
        ----------
        records : dict
            ``records_``, of which it reads ``scaling`` and ``path``.
        x : ndarray of shape (n_features,)
        side : {"source", "target"}
            The domain of ``x``.

        Returns
        -------
        ndarray of shape (K + 1, n_features)
            The source's reconstruction first, in the features' own units: the normalisation is undone with
            column means and deviations that are interpolated from the source's to the target's.
        """
        x, scaling, state = np.reshape(x, (1, -1)), records["scaling"], records["path"]
        row = apply_scaling(scaling, x, side, self.normalize, self.power, np.float64)
        rows = synthesize(state["dictionaries"], row, int(state["n_nonzero"]), side)
        if self.normalize == "unit":
            rows *= np.linalg.norm(np.abs(x) ** self.power)
        elif self.normalize != "none":
            means, factors = np.stack([scaling["source"], scaling["target"]], axis=1)
            deviations = np.divide(1, factors, out=np.zeros_like(factors), where=factors > 0)
            weights = np.linspace([1, 0], [0, 1], len(rows))
            rows = rows * (weights @ deviations) + weights @ means
        return np.sign(rows) * np.abs(rows) ** (1 / self.power)
