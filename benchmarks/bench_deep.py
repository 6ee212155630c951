"""A network from files to rows on the CPU, against float32 runtimes with one image on each core.

python benchmarks/bench_deep.py [siglip2 | dinov2 | dinov2_base] [image count]

It needs the extras deep and bench. The peers' ONNX export is kept in .peers after the first call.
"""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image
from timing import DATA, PEERS_DIRECTORY, print_table

from domainpath.features import feature_class
from domainpath.features.extract import extract_items
from domainpath.utils.arrays import normalize_rows

# These two variables disable the telemetry of ONNX Runtime and OpenVINO.
os.environ.update(ORT_DISABLE_TELEMETRY="1", CI="true")
THREADS = os.process_cpu_count()
ROUNDS = 3


def make_peers(name):
    """Return, for each runtime, a function from paths to rows."""
    import onnxruntime
    import openvino
    import torch
    from transformers import AutoImageProcessor, AutoModel

    torch.set_num_threads(1)
    processor = AutoImageProcessor.from_pretrained(name, backend="pil")
    model = AutoModel.from_pretrained(name).eval().requires_grad_(False)
    model = getattr(model, "vision_model", model)
    file = PEERS_DIRECTORY / f"{name.replace('/', '--')}.onnx"
    if not file.exists():
        PEERS_DIRECTORY.mkdir(exist_ok=True)
        torch.onnx.export(model, (torch.zeros(1, 3, 224, 224),), file, input_names=["pixels"], dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)
    streams = {"INFERENCE_PRECISION_HINT": "f32", "NUM_STREAMS": THREADS, "INFERENCE_NUM_THREADS": THREADS}
    compiled = openvino.Core().compile_model(file, "CPU", streams)

    def load_pixels(path):
        return processor(Image.open(path).convert("RGB"), return_tensors="np").pixel_values

    def map_in_threads(embed):
        def embed_files(paths):
            with ThreadPoolExecutor(THREADS) as pool:
                return np.concatenate(list(pool.map(lambda path: embed(load_pixels(path)), paths)))

        return embed_files

    return {
        "transformers, float32": map_in_threads(lambda x: model(torch.from_numpy(x)).pooler_output.numpy()),
        "ONNX Runtime, float32": map_in_threads(lambda x: session.run(None, {"pixels": x})[1]),
        "OpenVINO, float32": map_in_threads(lambda x: compiled.create_infer_request().infer(x)[1]),
    }


def make_extractor(feature):
    return lambda paths: np.concatenate(list(extract_items(feature, paths, THREADS)))


def measure_interleaved(contenders, paths):
    """Return each contender's unit rows, and its total wall and CPU seconds. They take turns on the paths."""
    rows, seconds = [[] for _ in contenders], np.zeros((len(contenders), 2))
    for embed in contenders:
        embed(paths[:THREADS])  # loads the network
    for chunk in np.array_split(paths, ROUNDS):
        for index, embed in enumerate(contenders):
            start = np.array([time.perf_counter(), time.process_time()])
            rows[index].extend(embed(chunk.tolist()))
            seconds[index] += [time.perf_counter(), time.process_time()] - start
    return [normalize_rows(np.array(each)) for each in rows], seconds


if __name__ == "__main__":
    feature_type = feature_class(sys.argv[1] if sys.argv[1:] else "siglip2")
    paths = sorted(DATA.glob("office_caltech_images/*/*/*.jpg"))
    paths = np.random.default_rng(0).permutation(paths)[: int(sys.argv[2]) if sys.argv[2:] else 18].tolist()
    peers = make_peers(feature_type.model)
    ours = {f"ours, {name}": make_extractor(feature_type(precision=name)) for name in ("float32", "int8")}
    rows, seconds = measure_interleaved([*peers.values(), *ours.values()], paths)
    fastest_wall, fastest_cpu = seconds[: len(peers)].min(axis=0)
    table = [
        {
            "runtime": name,
            "wall ms per image": 1000 * wall / len(paths),
            "CPU ms per image": 1000 * cpu / len(paths),
            "wall speedup over the fastest peer": fastest_wall / wall,
            "CPU speedup": fastest_cpu / cpu,
            "mean cosine to transformers": float((X * rows[0]).sum(axis=1).mean()),
        }
        for name, (wall, cpu), X in zip(peers | ours, seconds, rows, strict=True)
    ]
    print_table(f"{feature_type.model}, {len(paths)} images, {THREADS} threads", table)
