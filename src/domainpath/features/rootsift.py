"""Histograms of RootSIFT words."""

from dataclasses import dataclass

import numpy as np

from domainpath.features.base import ResourceRequirements
from domainpath.features.codebook import KEYPOINT_COLUMNS, BagOfWords
from domainpath.utils.types import Array, NonNegative


@dataclass(kw_only=True)
class RootSift(BagOfWords):
    """A bag of OpenCV's SIFT descriptors, each divided by its sum and square-rooted.

    Their Euclidean distance is then the Hellinger distance (Arandjelovic and Zisserman 2012).

    threshold
        The minimum contrast at a keypoint. Lower values give more keypoints.
    """

    threshold: NonNegative = 0.04

    def get_resource_requirements(self) -> ResourceRequirements:
        return ResourceRequirements(distributions=("numpy", "pillow", "opencv-contrib-python-headless"))

    def compute_descriptors(self, gray: Array) -> tuple[Array, Array]:
        import cv2

        cv2.setNumThreads(1)  # the job's threads already process images in parallel
        points, descriptors = cv2.SIFT.create(contrastThreshold=self.threshold).detectAndCompute(gray, None)
        if not points:
            return np.empty((0, KEYPOINT_COLUMNS), np.float32), np.empty((0, 128), np.float32)
        keypoints = np.array([(*point.pt, point.size, point.response) for point in points], np.float32)
        return keypoints, np.sqrt(descriptors / np.maximum(descriptors.sum(axis=1, keepdims=True), 1))
