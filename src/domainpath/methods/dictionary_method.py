"""What ``ksvd`` and ``sidl`` share: the source dictionary."""

from dataclasses import dataclass, field

from domainpath.methods.base import UnsupervisedEstimator
from domainpath.methods.staged import Stage, TrainingData
from domainpath.solvers.sparse.checks import check_sparsity
from domainpath.solvers.sparse.dictionary import Dictionary, learn_dictionary
from domainpath.utils.types import Count


@dataclass(kw_only=True, eq=False, repr=False)
class DictionaryMethod(UnsupervisedEstimator):
    """A method on a dictionary of the source, which K-SVD learns without labels.

    Parameters
    ----------
    n_atoms : int or None
        By default, the number of singular values of the source above its noise (Gavish and Donoho 2014);
        from 32 to 512, and at most the number of rows.
    n_nonzero : int or None
        Atoms in each code. By default a fifth of the atoms, and at least 24 if there are as many.
    max_iter : int
        Limit on the iterations of K-SVD, which stops earlier once the error hardly falls.

    Attributes
    ----------
    dictionary_ : Dictionary
        The ``atoms``, of shape (n_atoms, n_features), and the error after each iteration.
    n_iter_ : int
    """

    n_atoms: Count | None = None
    n_nonzero: Count | None = None
    max_iter: Count = 200

    dictionary_: Dictionary = field(init=False)

    @property
    def n_iter_(self) -> int:
        return len(self.dictionary_["errors"])

    def check_settings(self) -> None:
        if self.n_atoms and self.n_nonzero:
            check_sparsity(self.n_atoms, self.n_nonzero)

    def get_stages(self) -> tuple[Stage, ...]:
        parameters = ("n_atoms", "n_nonzero", "max_iter", "random_state")
        return (Stage("dictionary", self._fit_dictionary, parameters, inputs=()), *super().get_stages())

    def _fit_dictionary(self, data: TrainingData) -> Dictionary:
        return learn_dictionary(
            data.source,
            n_atoms=self.n_atoms,
            n_nonzero=self.n_nonzero,
            max_iter=self.max_iter,
            random_state=self.random_state,
        )
