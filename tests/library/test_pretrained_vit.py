"""ViT against `transformers`: a tiny random checkpoint, then the published one."""

import shutil

import pytest
import torch
import transformers
from PIL import ExifTags, Image
from torch import nn

from attnlab.data import DATA_DIR
from attnlab.experiments.attention_maps import attention_weights
from attnlab.flash import flash_attention
from attnlab.parts import use_attention
from attnlab.pretrained.checkpoints import CheckpointError
from attnlab.pretrained.downloads import available, folder_of
from attnlab.pretrained.vit import VIT, load_vit, read_photograph
from attnlab.vision import VisionTransformer
from checkpoint_files import edit_config, edit_weights, save_with_random_weights
from right_answers import ch10 as styles

IMAGES = torch.randn(2, 5, 12, 12, generator=torch.Generator().manual_seed(0))
# More than ten, so that sorting their numbers as text would misplace some.
NAMES = [f"class {letter}" for letter in "lkjihgfedcba"]
A_MATRIX = "vit.encoder.layer.1.attention.attention.key.weight"


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """The sizes differ, and eps is far from its default."""
    config = transformers.ViTConfig(
        image_size=12,
        patch_size=4,
        num_channels=5,
        hidden_size=18,
        intermediate_size=22,
        num_hidden_layers=2,
        num_attention_heads=3,
        layer_norm_eps=0.02,
        id2label=dict(enumerate(NAMES)),
        attn_implementation="eager",
    )
    torch.manual_seed(0)
    return save_with_random_weights(
        transformers.ViTForImageClassification(config), tmp_path_factory.mktemp("vit")
    )


@pytest.fixture
def folder(tiny, tmp_path):
    return shutil.copytree(tiny[1], tmp_path / "checkpoint")


@pytest.mark.parametrize(
    "make_model",
    [VisionTransformer, styles.VisionTransformer__convolution, styles.VisionTransformer__image_by_image],
)
@torch.no_grad()
def test_a_tiny_checkpoint_matches_transformers_in_any_right_class(tiny, make_model):
    oracle, saved = tiny
    model, names = load_vit(make_model, saved)
    expected = oracle(IMAGES, output_attentions=True)
    assert type(model) is make_model
    assert names == NAMES
    torch.testing.assert_close(model(IMAGES), expected.logits, atol=1e-4, rtol=0)
    torch.testing.assert_close(attention_weights(model, IMAGES[0]), torch.stack(expected.attentions)[:, 0])


@torch.no_grad()
def test_it_can_be_handed_the_flash_kernel(tiny):
    oracle, saved = tiny
    model, _ = load_vit(VisionTransformer, saved)
    use_attention(model, flash_attention)
    torch.testing.assert_close(model(IMAGES), oracle(IMAGES).logits, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda weights: weights.pop(A_MATRIX), f"Missing: {A_MATRIX}"),
        (lambda weights: weights.update({"vit.pooler.dense.bias": torch.zeros(18)}), "Unused: vit.pooler"),
        (lambda weights: weights.update({A_MATRIX: torch.zeros(1, 18)}), f"Wrong shape: {A_MATRIX}"),
    ],
)
def test_a_missing_unused_or_misshapen_weight_is_an_error(folder, edit, words):
    edit_weights(folder, edit)
    with pytest.raises(CheckpointError, match=words):
        load_vit(VisionTransformer, folder)


@pytest.mark.parametrize("change", [{"hidden_act": "relu"}, {"qkv_bias": False}, {"model_type": "deit"}])
def test_another_architecture_is_refused(folder, change):
    edit_config(folder, lambda config: config.update(change))
    with pytest.raises(CheckpointError, match=next(iter(change))):
        load_vit(VisionTransformer, folder)


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda model: model.register_parameter("gain", nn.Parameter(torch.ones(3))), "gain"),
        (lambda model: delattr(model, "b_head"), "b_head"),
    ],
)
def test_a_class_with_other_weights_is_an_error(tiny, edit, words):
    def make_model(*arguments):
        model = VisionTransformer(*arguments)
        edit(model)
        return model

    with pytest.raises(CheckpointError, match=words):
        load_vit(make_model, tiny[1])


def test_a_photograph_is_turned_upright_cropped_and_scaled(tmp_path):
    stored, exif = Image.new("RGB", (12, 4), "green"), Image.Exif()
    stored.paste("red", (2, 0, 6, 4))
    stored.paste("blue", (6, 0, 10, 4))
    exif[ExifTags.Base.Orientation] = 6  # a quarter turn clockwise
    stored.save(tmp_path / "photo.png", exif=exif)
    rows = read_photograph(tmp_path / "photo.png", side=4)[:, :, 0].T
    assert rows.tolist() == [[1, -1, -1]] * 2 + [[-1, -1, 1]] * 2


@pytest.mark.parametrize("mode", ["L", "RGBA", "P"])
def test_any_kind_of_picture_gets_three_channels(tmp_path, mode):
    Image.new(mode, (9, 5)).save(tmp_path / "photo.png")
    assert read_photograph(str(tmp_path / "photo.png")).shape == (3, 224, 224)


@torch.no_grad()
def test_the_published_weights_match_transformers_and_name_the_photographs():
    if not available(VIT):
        pytest.skip("offline, and the model is not cached")
    model, names = load_vit(VisionTransformer)
    oracle = transformers.ViTForImageClassification.from_pretrained(folder_of(VIT), dtype=torch.float32)
    photographs = torch.stack(
        [read_photograph(DATA_DIR / "photos" / name) for name in ("chelsea.png", "coffee.png")]
    )
    logits = model(photographs)
    torch.testing.assert_close(logits, oracle(photographs).logits, atol=1e-3, rtol=0)
    assert [names[best] for best in logits.argmax(1)] == ["Egyptian cat", "espresso"]
