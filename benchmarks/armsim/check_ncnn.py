"""A guest script that runs networks as ncnn's benchncnn does, to check the model against its logs.

The networks are in ncnn's repository, and the README here has the comparison.

    armsim.py --core a53 --with ncnn check_ncnn.py NCNN/benchmark/models/squeezenet.param ...
"""

import sys
from pathlib import Path

import ncnn

from region import measure


def check(path: Path) -> None:
    net = ncnn.Net()
    blobs, workspace = ncnn.UnlockedPoolAllocator(), ncnn.PoolAllocator()
    blobs.set_size_compare_ratio(0)
    workspace.set_size_compare_ratio(0)
    net.opt.blob_allocator = blobs
    net.opt.workspace_allocator = workspace
    net.opt.num_threads = 1
    net.opt.use_vulkan_compute = net.opt.use_bf16_storage = False
    if net.load_param(str(path)):
        sys.exit(f"ncnn cannot read {path}")
    net.load_model(ncnn.DataReaderFromEmpty())
    side = 227 if path.stem.startswith("squeezenet") else 224
    image = ncnn.Mat((side, side, 3))
    image.fill(0.01)

    def run() -> None:
        with net.create_extractor() as extractor:
            extractor.input(net.input_names()[0], image)
            if extractor.extract(net.output_names()[0])[0]:
                sys.exit(f"{path} failed")

    measure(path.stem, run)
    net.clear()  # while its allocators still exist


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        check(Path(argument))
