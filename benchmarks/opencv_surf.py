"""The peer of bench_surf.py, run in its own environment: opencv_surf.py IMAGES.npz THRESHOLD OUT.npz"""

import sys
import time

import cv2
import numpy as np

cv2.setNumThreads(1)
detector = cv2.xfeatures2d.SURF_create(float(sys.argv[2]), 4, 3, extended=False, upright=True)
images = dict(np.load(sys.argv[1]))
seconds = []
for _ in range(3):
    start = time.perf_counter()
    detections = {name: detector.detectAndCompute(image, None) for name, image in images.items()}
    seconds.append(time.perf_counter() - start)

# OpenCV's upright window is rotated by 90 degrees. This maps its cells and gradients to our order.
permutation = np.arange(64).reshape(4, 4, 4)[:, ::-1].transpose(1, 0, 2)[..., [1, 0, 3, 2]].ravel()
signs = np.tile([1, -1, 1, 1], 16)
items = {}
for name, (points, descriptors) in detections.items():
    rows = [[*p.pt, p.size, p.response, *(descriptors[i, permutation] * signs)] for i, p in enumerate(points)]
    items[name] = np.reshape(rows, (-1, 68))
np.savez(sys.argv[3], seconds=min(seconds), **items)
