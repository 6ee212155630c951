"""SigLIP's text encoder, with a disk cache of its embeddings."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from domainpath.features import onnx_network, weights
from domainpath.io.hdf5 import write_atomically
from domainpath.utils.arrays import normalize_rows
from domainpath.utils.types import Array

TOKEN_TABLE = "embeddings.token_embedding.weight"


class TextEncoder:
    """Embeds texts. The tokenizer and the network are loaded only for texts that are not cached.

    Parameters
    ----------
    directory : Path
        The model's files.
    digest : str
        Their digest.
    int8 : bool
        Whether the large linear layers use int8 arithmetic.
    """

    def __init__(self, directory: Path, digest: str, int8: bool) -> None:
        self.directory, self.digest, self.int8 = directory, digest, int8
        self.config = weights.read_siglip_config(directory, "text")
        tokenizer_digest = weights.compute_digest(
            weights.get_file_signatures(directory, weights.TOKENIZER_FILES)
        )
        graph_name = onnx_network.get_graph_path(digest, "text", int8).name
        self.cache_directory = weights.get_asset_path(
            ".texts", graph_name, tokenizer_digest, Path(__file__).read_bytes()
        )

    @cached_property
    def _session(self) -> Any:
        return onnx_network.load_encoder(self.directory, self.digest, "text", self.int8)

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        length = self.config["max_position_embeddings"]
        try:
            tokenizer = Tokenizer.from_file(str(self.directory / "tokenizer.json"))
            pad_token = weights.read_config(self.directory, "tokenizer_config.json")["pad_token"]
            # SigLIP was trained on texts of this length, without an attention mask.
            tokenizer.enable_padding(length=length, pad_id=tokenizer.token_to_id(pad_token))
        except Exception as error:  # tokenizers raises Exception itself
            raise weights.make_load_error(self.directory / "tokenizer.json", error) from error
        tokenizer.enable_truncation(length)
        return tokenizer

    def _get_cache_path(self, text: str) -> Path:
        return self.cache_directory / weights.get_asset_path(".npy", text).name

    def _read_cached(self, text: str) -> Array | None:
        with suppress(OSError, EOFError, ValueError):  # a damaged entry is computed again
            return np.load(self._get_cache_path(text))
        return None

    def _compute_embeddings(self, texts: list[str]) -> Array:
        session = self._session  # converted before the tokenizer is loaded, which lowers the peak memory
        token_ids = np.array([self._tokenizer.encode(text).ids for text in texts])
        # The token table of SigLIP 2 takes 786 MB, so only the rows in use are read.
        used_ids, indices = np.unique(token_ids, return_inverse=True)
        table = weights.Checkpoint(self.directory, "text_model.").read_tensor(TOKEN_TABLE, used_ids.tolist())
        with ThreadPoolExecutor(os.process_cpu_count()) as pool:
            rows = pool.map(lambda index: session.run(None, {"tokens": table[index]})[0][0], indices)
            progress = tqdm(rows, total=len(texts), desc="texts", unit="text", delay=3, mininterval=1)
            return normalize_rows(np.array(list(progress))).astype(np.float32)

    def embed_texts(self, texts: Sequence[str]) -> Array:
        """Embed texts, reading and extending the disk cache.

        Parameters
        ----------
        texts : sequence of str
            They are converted to lower case, and truncated to the model's token limit.

        Returns
        -------
        float32 array of shape (n_texts, n_features)
            Unit rows.
        """
        # SigLIP was trained on lower case. The tokenizer rejects surrogates, which file names can contain.
        texts = [text.lower().encode(errors="replace").decode() for text in texts]
        rows = {text: self._read_cached(text) for text in texts}
        if missing := [text for text, row in rows.items() if row is None]:
            for text, row in zip(missing, self._compute_embeddings(missing), strict=True):
                rows[text] = row
                if weights.is_writable(self.cache_directory):
                    with write_atomically(self._get_cache_path(text)) as path, path.open("wb") as stream:
                        np.save(stream, row)
        width = self.config.get("projection_size") or self.config["hidden_size"]
        return np.array([rows[text] for text in texts], np.float32).reshape(len(texts), width)
