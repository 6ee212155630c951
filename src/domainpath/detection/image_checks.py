"""Determines whether a path holds images, and checks that they can be read before a run starts."""

from collections import defaultdict
from pathlib import Path

from domainpath.detection.box_annotations import is_box_annotation_file
from domainpath.detection.feature_table_inference import MAX_METADATA_VECTOR_LENGTH, find_vector_columns
from domainpath.detection.header_inference import load_sheet
from domainpath.detection.path_inference import find_image_columns, infer_path_keys
from domainpath.errors import InputError
from domainpath.io.class_names import check_class_images, format_truncated_list
from domainpath.io.csv_dialect import LABEL_NAMES
from domainpath.io.domain import AmbiguousInputError, Domain
from domainpath.io.listing import Listing, is_image_file
from domainpath.io.numeric_cells import NUMBER
from domainpath.io.path_resolution import FileIndex, is_existing_file
from domainpath.io.tables import TABLE_SUFFIXES

MIN_FEATURE_COUNT = 16  # fewer numbers beside an image's name are its metadata
SAMPLE_IMAGE_COUNT = 8
MAX_DECODED_CLASSES = 200  # in further classes, an image only has to exist


def is_image_domain(path: Path, domain: Domain, expects_images: bool) -> bool:
    """Determine whether a path holds images or features.

    Parameters
    ----------
    path : Path
        A table of features may name images too, but consists mostly of measurements.
    domain : Domain
    expects_images : bool
        Whether the source holds images.

    Returns
    -------
    bool
    """
    if domain.join_file or is_box_annotation_file(path):
        return True
    if path.is_dir() or path.suffix.lower() not in TABLE_SUFFIXES:
        return path.is_dir() or is_image_file(path.parent, path.name)
    sheet = load_sheet(path, domain.header, text_columns=())
    numbers = sheet.frame.select_dtypes("number").fillna(0)
    # Columns for classes hold mostly zeros, or probabilities that sum to 1.
    is_distribution = bool(((numbers.sum(axis=1) - 1).abs() < 0.03).all())
    measurements = numbers.loc[
        :, ((numbers > 0).mean() > 1 / 2) | (numbers < -1).any() | (numbers % 1 != 0).any()
    ]
    measurement_count = 0 if is_distribution else int((~measurements.isin((-1, 0, 1)).all()).sum())
    fraction_count = 0 if is_distribution else int((numbers % 1 != 0).any().sum())
    vector_lengths = [
        length for name, length in find_vector_columns(sheet).items() if name not in LABEL_NAMES
    ]
    has_vectors = max(vector_lengths, default=0) > MAX_METADATA_VECTOR_LENGTH
    if (has_vectors or measurement_count >= MIN_FEATURE_COUNT) and not expects_images:
        return False
    has_image_names = bool(find_image_columns(sheet))
    if keys := infer_path_keys(sheet, domain, path.parent, FileIndex()):
        ids = sheet.get_cells(sheet.get_template_columns(keys.path_column, "path_column")[-1])
        if expects_images or not all(map(NUMBER.fullmatch, ids)):
            return has_image_names or expects_images or fraction_count < 3
        # Numbers may name files by chance, so the table must have few measurements or share their name.
        return (fraction_count == 0 and measurement_count < 4) or (
            fraction_count < 3 and path.stem in keys.root
        )
    # The images are missing, which ``check_images_readable`` will report.
    if expects_images:
        return has_image_names or (numbers.shape[1] < 2 and not has_vectors)
    return has_image_names and fraction_count < 2 and measurement_count < 4


def _find_decoding_problem(listing: Listing, path: str, domain: Domain) -> str:
    """Return why an image cannot be decoded, or ""."""
    from domainpath.io.images import UnreadableImageError, open_image

    try:
        open_image(listing.root / path, 1, domain)
    except UnreadableImageError as error:
        return str(error)
    return ""


def check_images_readable(listing: Listing, domain: Domain) -> None:
    """Check that at least one of about ``SAMPLE_IMAGE_COUNT`` evenly spaced images can be decoded.

    Parameters
    ----------
    listing : Listing
    domain : Domain
        Supplies the decoding settings, and the path for the message.

    Raises
    ------
    InputError
        If ``listing`` is empty, or none of these images can be decoded.
    """
    paths, problems = listing.table["path"], []
    if not paths:
        skipped = listing.skipped_files
        others = f", only files such as {format_truncated_list(skipped, 3)}" if skipped else ""
        advice = " Unpack archives, and convert raw photos to JPEG or TIFF." if skipped else ""
        raise InputError(f"{domain.path} is empty: it holds no images{others}.{advice}")
    for path in paths[:: max(1, len(paths) // SAMPLE_IMAGE_COUNT)]:
        problems.append(_find_decoding_problem(listing, path, domain))
        if not problems[-1]:
            return
    message = f"{domain.path}: none of {len(problems)} images tried can be read ({paths[0]}: {problems[0]})."
    if not is_existing_file(listing.root, paths[0]):
        raise AmbiguousInputError(f"{message} Set root to the directory that holds the images.", "root")
    raise AmbiguousInputError(message, *["page"] * ("'page'" in problems[0]))


def check_classes_readable(listing: Listing, domain: Domain) -> None:
    """Check that each class of a source has an image that can be decoded.

    Parameters
    ----------
    listing : Listing
        After the first ``MAX_DECODED_CLASSES`` classes, an image only has to exist.
    domain : Domain
        Supplies the decoding settings, and the path for the message.

    Raises
    ------
    AmbiguousInputError
        If all images of a class are missing or unreadable.
    """
    paths, labels = listing.table["path"], listing.table["label"]
    rows_by_class = defaultdict(list)
    for row, label in enumerate(labels):
        if label:
            rows_by_class[label].append(row)
    problems = [""] * len(paths)
    for class_index, rows in enumerate(rows_by_class.values()):
        for row in rows:
            if class_index < MAX_DECODED_CLASSES or not is_existing_file(listing.root, paths[row]):
                problems[row] = _find_decoding_problem(listing, paths[row], domain)
            if not problems[row]:
                break
    check_class_images(domain.path, paths, labels, problems)
