"""siglip2 from files to rows on a CUDA GPU, against transformers with a DataLoader of 8 workers.

python benchmarks/bench_gpu.py [image count]

It needs no download: the network has the real size and random weights, and the JPEGs are synthetic.
"""

import sys
import tempfile
from copy import deepcopy
from functools import partial
from pathlib import Path
from timeit import repeat

import numpy as np
import torch
import transformers
from PIL import Image
from timing import print_table

from domainpath.features.deep import Siglip2
from domainpath.features.extract import extract_items
from domainpath.utils.arrays import normalize_rows

WORKERS = 8
REPEATS = 3
DISTINCT_IMAGES = 64


def write_jpegs(directory, size):
    random = np.random.default_rng(0)
    paths = [directory / f"{size[0]}_{index}.jpg" for index in range(DISTINCT_IMAGES)]
    for path in paths:
        noise = random.integers(256, size=(size[1] // 16, size[0] // 16, 3), dtype=np.uint8)
        Image.fromarray(noise).resize(size).save(path, quality=90)
    return paths


def embed_with_dataloader(model, loader):
    with torch.inference_mode():
        rows = [model(pixels.cuda(non_blocking=True).to(model.dtype)).pooler_output for pixels in loader]
    return torch.cat(rows).float().cpu().numpy()


def embed_with_domainpath(feature, paths):
    return np.concatenate(list(extract_items(feature, paths, WORKERS)))


def create_dataloader(processor, paths):
    def load_batch(batch):
        images = [Image.open(path).convert("RGB") for path in batch]
        return processor(images, return_tensors="pt").pixel_values

    # Persistent workers keep the time to start them out of the measurement.
    options = {"pin_memory": True, "persistent_workers": True, "multiprocessing_context": "fork"}
    return torch.utils.data.DataLoader(paths, 64, num_workers=WORKERS, collate_fn=load_batch, **options)


def compare_runtimes(directory, image_count):
    with torch.device("cuda"):
        model = transformers.SiglipModel(transformers.SiglipConfig()).eval()
    processor = transformers.SiglipImageProcessor(resample=Image.Resampling.BILINEAR)  # as in SigLIP 2
    model.save_pretrained(directory)
    processor.save_pretrained(directory)
    peers = {"float32": model.vision_model, "float16": deepcopy(model.vision_model).half()}
    for size in (500, 375), (1920, 1080):
        paths, reference = write_jpegs(directory, size) * (image_count // DISTINCT_IMAGES), None
        loader = create_dataloader(processor, paths)
        contenders = {
            f"transformers, {precision}": partial(embed_with_dataloader, peer, loader)
            for precision, peer in peers.items()
        }
        feature = Siglip2(model=str(directory), precision="float16")
        contenders["ours, float16"] = partial(embed_with_domainpath, feature, paths)
        for name, embed in contenders.items():
            rows = normalize_rows(embed())  # also the warm-up
            reference = rows if reference is None else reference
            rates = sorted(round(len(paths) / seconds) for seconds in repeat(embed, number=1, repeat=REPEATS))
            cosine = (rows * reference).sum(axis=1).min()
            yield {"JPEG size": size, "runtime": name, "images/s": rates, "min cosine": f"{cosine:.6f}"}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        table = list(compare_runtimes(Path(temporary), int(sys.argv[1]) if sys.argv[1:] else 6400))
    print_table(torch.cuda.get_device_name(), table)
