"""Tiny checkpoints in the published format, and ways to damage them."""

import json

import torch
from safetensors.torch import load_file, save_file


def save_with_random_weights(oracle, folder):
    for weight in oracle.eval().parameters():  # norms and biases too, which would otherwise all be alike
        torch.nn.init.normal_(weight, std=0.4)
    oracle.save_pretrained(folder)
    return oracle, folder


def edit_weights(folder, edit):
    path = folder / "model.safetensors"
    weights = {key.removeprefix("transformer."): value.clone() for key, value in load_file(path).items()}
    edit(weights)
    save_file(weights, path)


def edit_config(folder, edit):
    config = json.loads((folder / "config.json").read_text())
    edit(config)
    (folder / "config.json").write_text(json.dumps(config))
