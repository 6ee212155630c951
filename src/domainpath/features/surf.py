"""Histograms of SURF words, the feature of both papers."""

from dataclasses import dataclass

from domainpath.features.codebook import BagOfWords
from domainpath.utils.types import Array, NonNegative


@dataclass(kw_only=True)
class Surf(BagOfWords):
    """A bag of upright 64-d SURF descriptors (Bay et al. 2008), as in Saenko et al. 2010.

    threshold
        The minimum determinant of the Hessian at a keypoint. Lower values give more keypoints.
        Saenko et al. state 1000, which gives too few keypoints on dim, low-contrast photos.
    """

    threshold: NonNegative = 200.0

    def compute_descriptors(self, gray: Array) -> tuple[Array, Array]:
        from domainpath.features.surf_kernels import surf

        return surf(gray, self.threshold)
