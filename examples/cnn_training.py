"""Follows the number of regions of a small CNN through training, on the triangle between three test digits."""

import argparse
from pathlib import Path

import torch
from torch import nn

import relu_regions as rr
from relu_regions.studies.mnist import load_mnist
from relu_regions.studies.training import accuracy, train

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--mnist", type=Path, help="a folder of IDX files (default: download them)")
training, test = load_mnist(parser.parse_args().mnist)

torch.manual_seed(0)
model = nn.Sequential(nn.Conv2d(1, 4, 5, stride=2), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(144, 10))
images, test_images = training.images[:, None], test.images[:, None]  # One channel.
history = train(model, images, training.labels, epochs=1, batch_size=64, checkpoints=[0, 0.1, 0.3])

triangle = rr.Slice.through(test_images[:3], extent="hull")
counts = rr.count_regions_batch([checkpoint.model for checkpoint in history], triangle)
print("epoch  accuracy  regions")
for checkpoint, count in zip(history, counts, strict=True):
    print(f"{checkpoint.epoch:5.2f}  {accuracy(checkpoint.model, test_images, test.labels):8.1%}  {count:7}")
