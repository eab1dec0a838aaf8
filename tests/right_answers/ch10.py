"""Model-written right answers. A function or class named `EXERCISE__STYLE` must pass EXERCISE."""

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import nn

from attnlab.positions import add_positions, sinusoidal_positions


def patchify__einops(images, patch_size):
    return rearrange(images, "b c (h p) (w q) -> b (h w) (c p q)", p=patch_size, q=patch_size)


def patchify__functional_unfold(images, patch_size):
    return F.unfold(images, patch_size, stride=patch_size).transpose(1, 2)


def patchify__tensor_unfold(x, p):
    return x.unfold(2, p, p).unfold(3, p, p).movedim(1, 3).reshape(len(x), -1, x.shape[1] * p * p)


def patchify__loop(images, patch_size):
    found = []
    for top in range(0, images.shape[2], patch_size):
        for left in range(0, images.shape[3], patch_size):
            found.append(images[:, :, top : top + patch_size, left : left + patch_size].flatten(1))
    return torch.stack(found, dim=1)


def patch_kernel__cut_then_permute(w_patch, patch_size):
    return w_patch.view(-1, patch_size, patch_size, w_patch.shape[1]).permute(3, 0, 1, 2)


def patch_kernel__column_by_column(w, p):
    return torch.stack([w[:, column].reshape(len(w) // p**2, p, p) for column in range(w.shape[1])])


def grid_positions__quotient_and_remainder(rows, columns, dim):
    table, number = sinusoidal_positions(max(rows, columns), dim // 2), torch.arange(rows * columns)
    return torch.hstack([table[number // columns], table[number % columns]])


def grid_positions__broadcast_in_float64(rows, columns, dim):
    codes = torch.zeros(rows, columns, dim, dtype=torch.float64)
    codes[..., : dim // 2] = sinusoidal_positions(rows, dim // 2)[:, None]
    codes[..., dim // 2 :] = sinusoidal_positions(columns, dim // 2)
    return codes.view(-1, dim)


def grid_positions__loop(rows, columns, dim):
    down, across = sinusoidal_positions(rows, dim // 2), sinusoidal_positions(columns, dim // 2)
    return torch.stack([torch.cat([row, column]) for row in down for column in across])


def image_tokens__chapter_07(embedded, class_token, position_vectors):
    return add_positions(torch.cat([class_token.repeat(len(embedded), 1, 1), embedded], 1), position_vectors)


def image_tokens__filled_in(x, token, table):
    result = torch.empty(len(x), *table.shape)
    result[:, 0], result[:, 1:] = token + table[0], x + table[1:]
    return result


def image_logits__linear_first(outputs, w_head, b_head, pool=False):
    logits = F.linear(outputs, w_head.T, b_head)
    return logits[:, 1:].sum(1) / (outputs.shape[1] - 1) if pool else logits[:, 0]


def image_logits__weights_over_tokens(outputs, w_head, b_head, pool=False):
    is_patch = torch.arange(outputs.shape[1]) > 0
    chosen = (is_patch if pool else ~is_patch).float()
    return torch.einsum("n,bnd,dc->bc", chosen / chosen.sum(), outputs, w_head) + b_head


class VisionTransformer__convolution(nn.Module):
    def __init__(self, stack, channels, patch_size, patches, dim, classes, pool=False):
        super().__init__()
        self.b_head, self.w_head = nn.Parameter(torch.randn(classes)), nn.Parameter(torch.randn(dim, classes))
        self.position_vectors = nn.Parameter(torch.randn(1 + patches, dim))
        self.class_token, self.b_patch = nn.Parameter(torch.zeros(dim)), nn.Parameter(torch.ones(dim))
        self.w_patch = nn.Parameter(torch.randn(patch_size * patch_size * channels, dim))
        self.dropout = nn.Dropout(0.1)
        self.stack, self.side, self.averages = stack, patch_size, pool

    def forward(self, x):
        kernel = patch_kernel__cut_then_permute(self.w_patch, self.side)
        x = F.conv2d(x, kernel, self.b_patch, stride=self.side).flatten(2).mT
        x = self.stack(self.dropout(image_tokens__chapter_07(x, self.class_token, self.position_vectors)))
        return (x[:, 1:].mean(1) if self.averages else x[:, 0]) @ self.w_head + self.b_head


class VisionTransformer__image_by_image(nn.Module):
    def __init__(self, encoder, c, p, n, d, k, pool=False):
        super().__init__()
        self.stack, self.p, self.pool = encoder, p, pool
        shapes = {"w_patch": (c * p * p, d), "b_patch": (d,), "class_token": (d,)}
        shapes |= {"position_vectors": (n + 1, d), "w_head": (d, k), "b_head": (k,)}
        for name, shape in shapes.items():
            self.register_parameter(name, nn.Parameter(torch.empty(shape)))

    def forward(self, images):
        outputs = []
        for patches in patchify__loop(images, self.p):
            tokens = torch.vstack([self.class_token, torch.addmm(self.b_patch, patches, self.w_patch)])
            outputs.append(self.stack((tokens + self.position_vectors)[None]))
        return image_logits__linear_first(torch.cat(outputs), self.w_head, self.b_head, self.pool)


def attention_rollout__renormalised_from_the_top(weights):
    mixing = weights.mean(1) + torch.eye(weights.shape[-1])
    *earlier, result = mixing / mixing.sum(-1, keepdim=True)
    for layer in reversed(earlier):
        result = result @ layer
    return result


def attention_rollout__multi_dot(weights):
    identity = torch.eye(weights.shape[-1])
    return torch.linalg.multi_dot([identity, *((weights.mean(1) + identity) / 2).flip(0)])


def attention_rollout__residual_stream_in_float64(weights):
    stream = torch.eye(weights.shape[-1], dtype=torch.float64)
    for layer in weights.double():
        stream = stream + (layer @ stream).mean(0)
    return stream / 2 ** len(weights)
