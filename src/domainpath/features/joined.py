"""The concatenation of several features."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from domainpath.errors import InputError
from domainpath.features import FEATURES, feature_class
from domainpath.features.base import Feature, ResourceRequirements, TrainableFeature
from domainpath.features.deep import Deep
from domainpath.utils.arrays import normalize_rows
from domainpath.utils.settings import build_validated, parse_component
from domainpath.utils.types import Array, Positive, Side

if TYPE_CHECKING:
    from PIL.Image import Image

Part = str | dict[str, Any]


def _build_part(part: Part) -> Feature:
    kind, settings = parse_component(part, "feature", FEATURES)
    if issubclass(feature_class(kind), TrainableFeature):
        raise InputError(f"{kind} learns from a domain's images, so it cannot be joined to other features")
    return build_validated(feature_class(kind), settings)


@dataclass(kw_only=True)
class Joined(Feature):
    """The concatenated rows of several features, each scaled to a set length. In a config: ``[a, b]``.

    parts
        The features: each a name, or a mapping of ``kind`` and settings.
    weights
        The length of each part. By default it is 1, and 0.4 for ``colour``.
    """

    parts: list[Part] = field(default_factory=list)
    weights: list[Positive] = field(default_factory=list)

    @cached_property
    def _features(self) -> list[Feature]:
        return [_build_part(part) for part in self.parts]

    def _get_weights(self) -> list[float]:
        return self.weights or [feature.joined_weight for feature in self._features]

    def _replace_features(self, features: list[Feature]) -> Self:
        parts: list[Part] = [
            {"kind": parse_component(part, "feature", FEATURES)[0], **asdict(feature)}
            for part, feature in zip(self.parts, features, strict=True)
        ]
        return replace(self, parts=parts, weights=self._get_weights())

    def check_settings(self) -> None:
        if not self._features:
            raise InputError("parts: name the features to join, as in [siglip2, colour]")
        if len(self._get_weights()) != len(self.parts):
            raise InputError(f"weights: give one for each of the {len(self.parts)} parts")

    def check_hardware(self) -> None:
        for feature in self._features:
            feature.check_hardware()

    def is_fetched(self) -> bool:
        return all(feature.is_fetched() for feature in self._features)

    def fetch_files(self) -> None:
        for feature in self._features:
            feature.fetch_files()

    def pin_settings(self) -> Self:
        return self._replace_features([feature.pin_settings() for feature in self._features])

    def relocate_model(self, directory: str | Path) -> Self:
        """Relocate the first part whose digest matches the files in ``directory``."""
        errors = []
        # ``_features`` would reject a part whose original directory does not exist on this machine.
        for index, part in enumerate(self.parts):
            kind, settings = parse_component(part, "feature", FEATURES)
            if issubclass(feature_class(kind), Deep):
                try:
                    part = {"kind": kind, **asdict(feature_class(kind)(**settings).relocate_model(directory))}
                    return replace(self, parts=[*self.parts[:index], part, *self.parts[index + 1 :]])
                except InputError as error:
                    errors.append(error)
        if errors:
            raise errors[0]
        return super().relocate_model(directory)

    def configure_for_side(self, side: Side) -> Self:
        return self._replace_features([feature.configure_for_side(side) for feature in self._features])

    def get_resource_requirements(self) -> ResourceRequirements:
        requirements = [feature.get_resource_requirements() for feature in self._features]
        return ResourceRequirements(
            threads=max(each.threads for each in requirements),
            megabytes=sum(each.megabytes for each in requirements),
            images_per_minute=int(1 / sum(1 / each.images_per_minute for each in requirements)) + 1,
            gpu=any(each.gpu for each in requirements),
            distributions=tuple(sorted({name for each in requirements for name in each.distributions})),
        )

    def list_modules(self) -> list[str]:
        return [__name__, *(name for feature in self._features for name in feature.list_modules())]

    def get_batch_size(self) -> int:
        return min(feature.get_batch_size() for feature in self._features)

    def get_min_side(self) -> int | None:
        sides = [feature.get_min_side() for feature in self._features]
        return max(filter(None, sides)) if all(sides) else None

    def prepare_image(self, image: Image) -> list[Any]:
        return [feature.prepare_image(image) for feature in self._features]

    def compute_items(self, batch: list[list[Any]]) -> list[Array]:
        blocks = []
        for feature, weight, prepared in zip(
            self._features, self._get_weights(), zip(*batch, strict=True), strict=True
        ):
            blocks.append(
                weight * normalize_rows(feature.encode_items(feature.compute_items(list(prepared)), {}))
            )
        return list(np.hstack(blocks, dtype=np.float32)[:, None])

    def has_text_encoder(self) -> bool:
        return any(feature.has_text_encoder() for feature in self._features)

    def embed_texts(self, texts: Sequence[str]) -> Array:
        """Embed texts, with zeros in the columns of the parts that have no text encoder."""
        if not self.has_text_encoder():
            return super().embed_texts(texts)
        blocks = [
            weight * feature.embed_texts(texts)
            if feature.has_text_encoder()
            else np.zeros((len(texts), _measure_width(feature)))
            for feature, weight in zip(self._features, self._get_weights(), strict=True)
        ]
        return normalize_rows(np.hstack(blocks)).astype(np.float32)


def _measure_width(feature: Feature) -> int:
    """Return the number of columns of a feature, from its row for a black image."""
    from PIL import Image

    return feature.encode_items(
        feature.compute_items([feature.prepare_image(Image.new("RGB", (64, 64)))]), {}
    ).shape[1]
