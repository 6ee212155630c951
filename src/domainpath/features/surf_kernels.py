"""Upright SURF: Bay, Ess, Tuytelaars and Van Gool, "Speeded-Up Robust Features", 2008.

The details that the paper does not specify (rounding of boxes, borders, the descriptor's window) are
chosen to reproduce OpenCV 3.4's output.
"""

from functools import cache, lru_cache

import numpy as np

from domainpath.errors import InputError
from domainpath.utils.jit import jit
from domainpath.utils.types import Array

STEPS = (1, 2, 4, 8)  # for each octave, the pixels between samples and the factor on the filter sizes
# Filter sizes in the first octave. The outer two serve only as neighbours of the inner three.
SIZES = np.array([9, 15, 21, 27, 33])
XX, YY, XY = range(3)
# The boxes of the 9 x 9 filters: derivative, weight, top, left, bottom, right.
BOXES = np.array(
    [
        (XX, 1, 2, 0, 7, 3),
        (XX, -2, 2, 3, 7, 6),
        (XX, 1, 2, 6, 7, 9),
        (YY, 1, 0, 2, 3, 7),
        (YY, -2, 3, 2, 6, 7),
        (YY, 1, 6, 2, 9, 7),
        (XY, 1, 1, 1, 4, 4),
        (XY, -1, 1, 5, 4, 8),
        (XY, -1, 5, 1, 8, 4),
        (XY, 1, 5, 5, 8, 8),
    ]
)
BLOCK_SIZE = 2048  # responses computed at a time, so that their partial sums stay in the L1 cache
GRID = 20  # gradients along each side of a descriptor's window
GAUSSIAN_WEIGHTS = np.exp(-((np.arange(GRID) - (GRID - 1) / 2) ** 2) / (2 * 3.3**2))


def surf(gray_uint8: Array, threshold: float = 1000) -> tuple[Array, Array]:
    """Detect keypoints and compute their upright descriptors, in order of decreasing response.

    Parameters
    ----------
    gray_uint8 : uint8 ndarray of shape (height, width)
    threshold : float
        The minimum determinant of the Hessian, for grey values from 0 to 255.

    Returns
    -------
    keypoints : float32 ndarray of shape (n_keypoints, 4)
        The columns are x, y, size and response.
    descriptors : float32 ndarray of shape (n_keypoints, 64)
        Unit rows: the sums of dx, dy, |dx| and |dy| in each of 4 x 4 cells, in row-major order.

    Examples
    --------
    >>> y, x = np.mgrid[:64, :64]
    >>> blob = (255 * np.exp(-((x - 40) ** 2 + (y - 30) ** 2) / 20)).astype(np.uint8)
    >>> keypoints, descriptors = surf(blob)
    >>> keypoints[0, :2].round().tolist(), descriptors.shape[1]
    ([40.0, 30.0], 64)
    """
    gray = np.asarray(gray_uint8)
    if gray.ndim != 2 or gray.dtype != np.uint8:
        raise InputError(
            f"surf needs a 2-d array of uint8 grey values, not {gray.dtype} of shape {gray.shape}"
        )
    if not threshold >= 0:
        raise InputError(f"threshold must be at least 0, not {threshold}")
    integral = np.zeros((gray.shape[0] + 1, gray.shape[1] + 1), np.int64)
    _compute_integral_image(np.array(gray, order="C"), integral)  # a copy: read-only arrays would recompile
    # A peak needs three layers, so an octave whose third filter does not fit has none.
    steps = [step for step in STEPS if step == 1 or SIZES[2] * step < min(gray.shape)]
    octaves = [_find_octave_peaks(integral, step, threshold) for step in steps]
    keypoints = _refine_keypoints(*map(np.concatenate, zip(*octaves, strict=True)))
    keypoints = keypoints[np.argsort(-keypoints[:, 3], kind="stable")]
    descriptors = np.zeros((len(keypoints), 64), np.float32)
    _compute_descriptors(integral, keypoints, descriptors)
    lengths = np.sqrt(np.einsum("ij,ij->i", descriptors, descriptors))
    return keypoints, descriptors / np.maximum(lengths, 1e-12)[:, None]


@jit(nogil=True)
def _compute_integral_image(gray: Array, integral: Array) -> None:
    for y in range(gray.shape[0]):
        row_sum = 0
        for x in range(gray.shape[1]):
            row_sum += gray[y, x]
            integral[y + 1, x + 1] = integral[y, x + 1] + row_sum


@lru_cache(maxsize=1024)
def _compute_offsets(step: int, rows: int, columns: int) -> tuple[Array, Array, Array]:
    """Return the corner offsets and weights of each layer's boxes, and the offsets of a 3 x 3 x 3 cube."""
    edges = np.rint(SIZES[:, None, None] * step / 9 * BOXES[:, 2:]).astype(np.int64)
    areas = (edges[..., 2] - edges[..., 0]) * (edges[..., 3] - edges[..., 1])
    y, x = edges[..., [0, 0, 2, 2]], edges[..., [1, 3, 1, 3]]
    corners = (((y % step) * step + x % step) * rows + y // step) * columns + x // step
    shifts = np.arange(-1, 2)
    neighbor_offsets = (shifts[:, None, None] * rows + shifts[:, None]) * columns + shifts
    return np.ascontiguousarray(corners), (BOXES[:, 1] / areas).astype(np.float32), neighbor_offsets.ravel()


def _find_octave_peaks(integral: Array, step: int, threshold: float) -> tuple[Array, Array, Array]:
    """Return the (size, y, x) of an octave's maxima, the 27 responses around each, and the step."""
    rows, columns = ((side - 1) // step + 1 for side in integral.shape)
    # One plane for each (y % step, x % step). A box's corner then moves through contiguous memory as
    # the filter slides, so the loop vectorizes. Integer overflow cancels in the sum of a box.
    planes = np.zeros((step, step, rows, columns), np.int32)
    _split_into_planes(integral, planes)
    corners, weights, neighbor_offsets = _compute_offsets(step, rows, columns)
    responses = np.zeros((len(SIZES), rows * columns), np.float32)
    for layer, size in enumerate(SIZES.tolist()):
        if size < min(rows, columns):
            centre = size // 2 * (columns + 1)
            inside = responses[layer, centre : centre + (rows - size) * columns - size]
            _compute_determinants(planes.ravel(), corners[layer], weights[layer], inside)
    peak_indices = np.empty(responses.size // 2, np.int64)  # no two strict maxima are neighbours
    peak_indices = peak_indices[
        : _find_maxima(responses.ravel(), rows, columns, neighbor_offsets, float(threshold), peak_indices)
    ]
    layers, y, x = np.unravel_index(peak_indices, (len(SIZES), rows, columns))
    positions = np.array([SIZES[layers], y, x]).T * step + (0, (step - 1) / 2, (step - 1) / 2)
    return (
        positions,
        responses.ravel()[peak_indices[:, None] + neighbor_offsets],
        np.full(len(peak_indices), step),
    )


@jit(nogil=True)
def _split_into_planes(integral: Array, planes: Array) -> None:
    step = len(planes)
    for y in range(len(integral)):
        for phase in range(step):
            source, plane = integral[y, phase:], planes[y % step, phase, y // step]
            for x in range((len(source) + step - 1) // step):
                plane[x] = source[np.uint64(x * step)]


@jit(nogil=True)
def _compute_determinants(planes: Array, corners: Array, weights: Array, responses: Array) -> None:
    """Compute the Hessian's determinant at consecutive positions. Those that wrap a row are unused."""
    sums = np.empty((3, BLOCK_SIZE), np.float32)
    for start in range(0, len(responses), BLOCK_SIZE):
        block = responses[start : start + BLOCK_SIZE]
        sums.fill(0)
        for box in range(len(weights)):
            total, weight = sums[BOXES[box, 0]], weights[box]
            a, b = planes[start + corners[box, 0] :], planes[start + corners[box, 1] :]
            c, d = planes[start + corners[box, 2] :], planes[start + corners[box, 3] :]
            for i in range(len(block)):
                total[i] += weight * np.float32(np.int32(a[i] - b[i] - c[i] + d[i]))
        for i in range(len(block)):
            block[i] = sums[XX, i] * sums[YY, i] - np.float32(0.81) * sums[XY, i] * sums[XY, i]


@jit(nogil=True)
def _find_maxima(
    responses: Array, rows: int, columns: int, neighbor_offsets: Array, threshold: float, peak_indices: Array
) -> int:
    count = 0
    for layer in range(1, len(SIZES) - 1):
        margin = SIZES[layer + 1] // 2 + 1  # where the next larger filter fits at every neighbour
        for y in range(margin, rows - 1 - margin):
            start = (layer * rows + y) * columns + margin
            row = responses[start:]
            for x in range(columns - 1 - 2 * margin):
                value = row[x]
                if value > threshold and value > row[x + 1] and value > responses[start + x - 1]:
                    for offset in neighbor_offsets:
                        if offset and responses[start + x + offset] >= value:
                            break
                    else:
                        peak_indices[count] = start + x
                        count += 1
    return count


@cache
def _make_stencils() -> Array:
    """Return central differences of a 3 x 3 x 3 cube, as columns: the gradient, then the Hessian."""
    by_order = np.array([[0, 1, 0], [-0.5, 0, 0.5], [1, -2, 1]])
    axes = np.eye(3, dtype=int)
    orders = [*axes, *(first + second for first in axes for second in axes)]
    return np.column_stack([np.einsum("i,j,k", *by_order[order]).ravel() for order in orders])


def _refine_keypoints(positions: Array, cubes: Array, steps: Array) -> Array:
    """Return the maximum of a quadratic fit to each cube, unless it lies outside the cube."""
    derivatives = cubes @ _make_stencils()
    gradient, hessian = derivatives[:, :3, None], derivatives[:, 3:].reshape(-1, 3, 3)
    solvable = np.linalg.det(hessian) != 0
    hessian[~solvable] = np.eye(3)
    shift = -np.linalg.solve(hessian, gradient)[..., 0]
    size, y, x = (positions + shift * steps[:, None] * (SIZES[1] - SIZES[0], 1, 1)).T
    keypoints = np.column_stack([x, y, np.rint(size), cubes[:, 13]]).astype(np.float32)
    return keypoints[solvable & (np.abs(shift) <= 1).all(axis=1)]


@jit(nogil=True)
def _compute_descriptors(integral: Array, keypoints: Array, descriptors: Array) -> None:
    """Average each window down to 21 x 21 samples, and sum their weighted differences by cell."""
    pixel, fraction = np.empty((2, GRID + 2), np.uint64), np.empty((2, GRID + 2))
    table = np.empty((GRID + 2, GRID + 2))
    one = np.uint64(1)  # numba omits the check for negative indices if they are unsigned
    for k in range(len(keypoints)):
        window = int((GRID + 1) * (keypoints[k, 2] * np.float32(1.2) / np.float32(9)))
        for axis in range(2):
            first = np.rint(keypoints[k, 1 - axis] - (window - 1) / 2)
            for i in range(GRID + 2):
                edge = first + i * window / (GRID + 1)
                # Outside the image the integral is extrapolated linearly, which repeats the border.
                inside = min(max(int(edge), 0), integral.shape[axis] - 2)
                pixel[axis, i], fraction[axis, i] = inside, edge - inside
        for i in range(GRID + 2):
            y, down = pixel[0, i], fraction[0, i]
            for j in range(GRID + 2):
                x, right = pixel[1, j], fraction[1, j]
                a, b = integral[y, x], integral[y, x + one]
                c, d = integral[y + one, x], integral[y + one, x + one]
                table[i, j] = a + right * (b - a) + down * (c - a + right * (d - c - b + a))
        for i in range(GRID):
            for cell in range(4):
                sum_dx = sum_dy = sum_abs_dx = sum_abs_dy = 0.0
                for j in range(5 * cell, 5 * cell + 5):
                    # Haar wavelets over 2 x 2 samples, computed from the corners of those samples.
                    p, q, r, s = table[i, j], table[i, j + 2], table[i + 2, j], table[i + 2, j + 2]
                    weight = GAUSSIAN_WEIGHTS[i] * GAUSSIAN_WEIGHTS[j]
                    dx = weight * (r + s - p - q - 2 * (table[i + 2, j + 1] - table[i, j + 1]))
                    dy = weight * (q + s - p - r - 2 * (table[i + 1, j + 2] - table[i + 1, j]))
                    sum_dx, sum_abs_dx = sum_dx + dx, sum_abs_dx + abs(dx)
                    sum_dy, sum_abs_dy = sum_dy + dy, sum_abs_dy + abs(dy)
                offset = 16 * (i // 5) + 4 * cell
                descriptors[k, offset] += sum_dx
                descriptors[k, offset + 1] += sum_dy
                descriptors[k, offset + 2] += sum_abs_dx
                descriptors[k, offset + 3] += sum_abs_dy
