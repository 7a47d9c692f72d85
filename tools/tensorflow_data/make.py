"""Writes testdata/tensorflow: small graphs and SavedModels, with TensorFlow's own answers.

Usage: python tools/tensorflow_data/make.py [NAME ...]    (needs tensorflow, keras and jax)
"""

import sys
from pathlib import Path

import graphs
import models
from recording import WRITERS

FOLDER = Path(__file__).parents[2] / "testdata" / "tensorflow"
FAMILIES = (graphs, models)

if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or WRITERS:
        WRITERS[name](FOLDER / name)
