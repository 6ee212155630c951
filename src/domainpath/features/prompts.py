"""The texts that a text encoder embeds for a class."""

import re
import unicodedata
from collections.abc import Mapping

TEMPLATES = ("{}", "a photo of a {}.")
# Longer class lists use the first template alone, which takes half the time and is about as accurate.
MAX_CLASSES_FOR_ALL_TEMPLATES = 500
# An index before the name, as in "001.Black_footed_Albatross", "03_cat" or WordNet's "n02085620-Chihuahua".
INDEX_PREFIX = re.compile(r"^(?:0\d+|n\d{8})[._\- ]+(?=[^\W\d_])|^\d+\.\s*(?=[^\W\d_])")
CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")


def _clean_class_name(name: str) -> str:
    """Turn a directory name or a label into words.

    >>> [_clean_class_name(name) for name in ("Apple___healthy", "001.Black-footed_Albatross", "SeaLake")]
    ['apple healthy', 'black footed albatross', 'sea lake']
    >>> [_clean_class_name(name) for name in ("7_up", "iPhone", "3", "__")]
    ['7 up', 'iphone', '3', '__']
    """
    words = CAMEL_CASE_BOUNDARY.sub(" ", INDEX_PREFIX.sub("", unicodedata.normalize("NFC", name)))
    return " ".join(re.sub(r"[_\-/\\]", " ", words).lower().split()) or name


def make_prompts(descriptions: Mapping[str, str]) -> list[list[str]]:
    """Fill the templates with each class's description or cleaned name.

    Parameters
    ----------
    descriptions : mapping of str to str
        By class name. A description other than "" replaces the name, which may be a code.

    Returns
    -------
    list of lists of str
        For each template, a text for each class.

    Examples
    --------
    >>> make_prompts({"desk_lamp": "", "sku_17": "A red mug."})
    [['desk lamp', 'red mug'], ['a photo of a desk lamp.', 'a photo of a red mug.']]
    """
    subjects = [
        re.sub(r"^an? |\.$", "", " ".join(description.lower().split())) or _clean_class_name(name)
        for name, description in descriptions.items()
    ]
    templates = TEMPLATES if len(subjects) <= MAX_CLASSES_FOR_ALL_TEMPLATES else TEMPLATES[:1]
    return [[template.format(subject) for subject in subjects] for template in templates]
