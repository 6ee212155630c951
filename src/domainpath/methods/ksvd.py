"""The K-SVD baseline: sparse codes without adaptation."""

from dataclasses import dataclass, field
from typing import Literal

from domainpath.methods.dictionary_method import DictionaryMethod
from domainpath.methods.staged import TrainingData
from domainpath.solvers.neighbors import Gallery, compute_gallery_scores, fit_gallery
from domainpath.utils.types import Array, Side


@dataclass(kw_only=True, eq=False, repr=False)
class KSVD(DictionaryMethod):
    """Both domains coded on the source dictionary, then 1-NN: the baseline of Ni et al. 2013.

    Parameters
    ----------
    compare : {"codes", "reconstructions"}
        What the distances are measured between. Where many atoms are similar, as with faces, two similar
        rows select different atoms, and only their reconstructions stay close.

    Attributes
    ----------
    classifier_ : Gallery
    """

    compare: Literal["codes", "reconstructions"] = "codes"

    classifier_: Gallery = field(init=False)

    def fit_classifier(self, data: TrainingData) -> Gallery:
        X, labels = data.stack_labelled_rows()
        return fit_gallery(self.embed_rows(X, "source"), labels)

    def embed_rows(self, X: Array, side: Side) -> Array:
        from domainpath.solvers.sparse.omp import encode_dense

        atoms = self.dictionary_["atoms"]
        codes = encode_dense(X, atoms, int(self.dictionary_["n_nonzero"]))
        return codes if self.compare == "codes" else codes @ atoms

    def compute_logits(self, X: Array, side: Side) -> Array:
        return compute_gallery_scores(self.classifier_, self.embed_rows(X, side))
