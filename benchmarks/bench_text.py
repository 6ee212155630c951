"""The time and peak memory of embedding class names with siglip2: cold, and then from the cache.

python benchmarks/bench_text.py [name count]

The cold figure includes converting the text encoder, but neither downloading nor hashing the weights.
"""

import resource
import sys
import tempfile
import time

from huggingface_hub import constants
from timing import print_table

from domainpath.features.deep import Siglip2

if __name__ == "__main__":
    count, table = int(sys.argv[1]) if sys.argv[1:] else 1000, []
    classes = {f"red_desk_lamp_{index}": "" for index in range(count)}
    with tempfile.TemporaryDirectory() as constants.HF_ASSETS_CACHE:
        feature = Siglip2(precision="int8").pin_settings()
        for cache in "cold", "warm":
            wall_start, cpu_start = time.perf_counter(), time.process_time()
            feature.embed_classes(classes)
            table.append(
                {
                    "cache": cache,
                    "wall s": time.perf_counter() - wall_start,
                    "CPU s": time.process_time() - cpu_start,
                    "peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000,
                }
            )
    print_table(f"{count} class names", table)
