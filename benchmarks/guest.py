"""The part of a modelled race that runs under armsim: one contender on a list of workloads."""

import pickle
import sys
from pathlib import Path

import numpy as np

import contenders
from region import measure

name, precision, folder = sys.argv[1:]
for index, workload in enumerate(pickle.loads(Path(folder, "workloads").read_bytes())):
    if entry := contenders.prepare(name, workload, precision, 1):
        measure(str(index), entry.run)
        np.save(Path(folder, f"{index}.npy"), entry.result())
