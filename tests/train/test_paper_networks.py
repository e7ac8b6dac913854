"""The papers' networks, losses and augmentation, one at a time."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from unspeckle.train import adversarial  # noqa: E402
from unspeckle.train.data.augment import Augment, augmented_crop  # noqa: E402
from unspeckle.train.data.domains import encode  # noqa: E402
from unspeckle.train.networks import (  # noqa: E402
    BandsSettings,
    CompactSettings,
    DnCnnSettings,
    HRNetSettings,
    ResNetSettings,
    UNetSettings,
)
from unspeckle.train.networks.critic import Critic, Critics, CriticScores  # noqa: E402
from unspeckle.train.networks.discriminators import (  # noqa: E402
    Discriminator,
    Discriminators,
    Hierarchy,
)
from unspeckle.train.networks.overlapped import Overlapped  # noqa: E402
from unspeckle.train.networks.without_modality import WithoutModality  # noqa: E402
from unspeckle.train.optimiser import Optimiser  # noqa: E402
from unspeckle.train.recipes import RECIPES  # noqa: E402
from unspeckle.train.settings import load_preset  # noqa: E402


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def millions(module):
    return sum(parameter.numel() for parameter in module.parameters()) / 1e6


def stirred(network):
    """With no layer left at zero, as after training."""
    for parameter in network.parameters():
        if not parameter.any():
            torch.nn.init.normal_(parameter, std=0.1)
    return network.eval()


def test_the_paper_presets_have_the_published_sizes():
    ot = load_preset(RECIPES["ot"], "paper", {})
    dncnn = load_preset(RECIPES["supervised"], "dncnn-paper", {})
    edge = load_preset(RECIPES["edge-cgan"], "paper", {})
    with torch.device("meta"):
        assert millions(ot.network.build(2)) == pytest.approx(8.4, abs=0.05)
        assert millions(Critic(ot.critic, ot.loop.crop).trunk) == pytest.approx(44.7, abs=0.05)
        assert millions(dncnn.network.build(1)) == pytest.approx(0.56, abs=0.005)
        assert millions(edge.network.build(1)) == pytest.approx(54.4, abs=0.05)
        assert millions(Discriminator(edge.discriminator, 256, 2)) == pytest.approx(2.77, abs=0.01)


def test_the_mask_keeps_its_effect_at_deployment_size():
    network = ResNetSettings((4, 8), (1,)).build(2)

    @torch.no_grad()
    def effect(side):
        image = torch.rand(1, 1, side, side)
        first, second = (network(image, mask[None], None) for mask in torch.eye(2))
        return (first - second)[..., 12:-12, 12:-12].abs().mean()

    assert effect(512) > max(0.5 * effect(48), 5 / 255)
    # Joined only as input channels, the mask is all but normalised away.
    torch.nn.init.zeros_(network.shift.weight)
    assert effect(512) < 0.25 * effect(48)


@pytest.mark.parametrize(
    "settings",
    [
        BandsSettings((8, 8), (1, 2), cell=2),
        HRNetSettings((4, 4, 4), (1, 1, 1), depth=1, norm="batch"),
        UNetSettings((4, 8, 8)),
        DnCnnSettings((8,), (3,), norm="batch"),
    ],
    ids=lambda settings: settings.kind,
)
def test_no_pixel_reaches_further_than_the_card_says(settings):
    network = stirred(WithoutModality(settings, 64))
    image = torch.rand(1, 1, 160, 16, requires_grad=True)
    output = network(image)
    for row in range(76, 84):
        (slope,) = torch.autograd.grad(output[..., row, :].sum(), image, retain_graph=True)
        distances = (slope[0, 0].abs().sum(1).nonzero() - row).abs()
        assert 2 <= distances.max() <= network.receptive_radius < 76


def test_a_modality_hint_cannot_disturb_a_network_trained_without():
    network, image = stirred(WithoutModality(CompactSettings(), 32)), torch.rand(1, 1, 32, 32)
    assert torch.equal(network(image, torch.ones(1, 1), torch.eye(2)[:1]), network(image))


@torch.no_grad()
def test_overlapped_patches_are_averaged():
    inner = WithoutModality(UNetSettings((4, 4), norm="instance"), 16).eval()
    images = torch.rand(2, 1, 32, 48)
    output = Overlapped(inner, 16, 2)(images, None, None)
    # Patches start 4 pixels before each multiple of 8; these four hold the pixel at (15, 22).
    values = [
        inner(images[..., top : top + 16, left : left + 16])[..., 15 - top, 22 - left]
        for top in (4, 12)
        for left in (12, 20)
    ]
    assert output.shape == images.shape
    assert torch.allclose(output[..., 15, 22], torch.stack(values).mean(0), atol=1e-5)


def test_each_level_of_the_hierarchy_sees_its_own_branch_and_the_finer_ones():
    settings = Discriminators((4, 4, 4, 4, 4), (1, 2, 3))
    branches = [torch.rand(1, 2, side, side, requires_grad=True) for side in (64, 32, 16, 8)]
    for level, logits in enumerate(Hierarchy(settings, (2, 2, 2, 2))(branches)):
        slopes = torch.autograd.grad(logits.sum(), branches, retain_graph=True, allow_unused=True)
        assert [slope is not None for slope in slopes] == [n <= level for n in range(4)]


@pytest.mark.parametrize("side", [16, 64])
def test_the_penalty_is_on_the_potential_that_the_loss_uses(side):
    def critic(picture):  # its slope on the signed scale is 3
        return CriticScores(3 * (2 * picture - 1).sum(dim=(1, 2, 3)) / side, picture[:, :0])

    fake = torch.rand(2, 1, side, side)
    terms, _ = adversarial.critic_terms(critic, fake + 0.1, fake, penalty=30)
    assert terms["penalty"].item() == pytest.approx(30 * (3 - 1) ** 2, rel=1e-4)
    assert terms["wasserstein"].item() == pytest.approx(-3 * 0.2 * side, rel=1e-4)


def test_a_new_critic_has_the_same_slope_at_any_crop_size():
    critic = Critic(Critics(), 32)
    penalties = [
        adversarial.gradient_penalty(critic, *torch.rand(2, 4, 1, n, n)).sqrt() for n in (64, 192)
    ]
    assert abs(penalties[0] - penalties[1]) < 0.1


def test_the_edge_loss_rewards_noise_unless_it_is_absolute():
    answer = torch.rand(1, 1, 16, 16)
    for gain, absolute, sign in ((0.5, False, 1), (2, False, -1), (2, True, 1)):
        loss = adversarial.edge_loss(gain * answer, answer, absolute=absolute)
        assert loss.item() == pytest.approx(sign * np.log(2), abs=1e-3)


def test_both_encodings_of_three_domains():
    tasks = ("despeckle", "deconvolve", "both")
    assert [d.mask for d in encode(tasks, "combined")] == [(1, 0), (0, 1), (1, 1)]
    assert [d.mask for d in encode(tasks, "one-hot")] == [(1, 0, 0), (0, 1, 0), (0, 0, 1)]
    sure = adversarial.classification_loss(
        torch.full((1, 2), 20.0), torch.ones(1, 2), exclusive=False
    )
    assert sure < 1e-6  # a softmax could not get under 2 ln 2


def test_the_rate_can_fall_to_a_floor():
    optimiser = Optimiser(rate=1e-3, decay=1, floor=0.1)
    rates = [optimiser.rate_at(step, 1000) for step in (0, 500, 1000)]
    assert rates == pytest.approx([1e-3, 5.5e-4, 1e-4])


def test_augmentation_turns_scales_and_bends_partners_alike(rng):
    ramp = np.indices((80, 80), np.float32)[0] / 80
    pair = np.array([ramp, 1 - ramp])

    def slopes(augment):
        crops = np.array([augmented_crop(rng, pair, 32, augment) for _ in range(30)])
        assert np.allclose(crops.sum(axis=1), 1, atol=1e-5)
        return 80 * np.array(np.gradient(crops[:, 0], axis=(1, 2)))[..., 2:-2, 2:-2]

    down, across = slopes(Augment(degrees=20, zoom=1.25))
    assert down.std(axis=(1, 2)).max() < 0.01
    assert 15 < np.degrees(np.abs(np.arctan2(across, down))).max() < 20.5
    assert 0.79 < np.hypot(down, across).min() < 0.9 < 1.15 < np.hypot(down, across).max() < 1.26
    assert slopes(Augment(bend=3))[0].std(axis=(1, 2)).mean() > 0.02
    assert augmented_crop(rng, pair, 80, Augment(30, 1.5, 3)).shape == (2, 80, 80)
