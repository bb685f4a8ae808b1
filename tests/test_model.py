"""The network and its losses."""

import pytest
import torch

from lib.config import make_settings
from lib.data.catalogue import Vocabulary
from lib.model import GAT, FiLM, Squeezeformer
from lib.pose import columns as c
from lib.training.assembly import build_network
from lib.training.loss import class_weights, masked_loss
from lib.training.members import take_weights
from lib.training.targets import UNSCORED

VARIANTS = [{}, {"graph_layers": 2, "blocks": 1}]
VARIANTS += [{"spatial": name} for name in ("mlp", "stgcn", "stgcn_free")]
VARIANTS += [{"temporal": name} for name in ("multiscale_cnn", "wavenet")]
VARIANTS += [{"fusion": name} for name in ("concatenation", "gated", "attention")]
IDS = torch.tensor([[1, 1, 2], [0, 0, 0]])


def network(outputs=3, **changes):
    torch.manual_seed(0)
    return build_network(
        make_settings(changes=changes), Vocabulary(["action"] * outputs, [], ["lab"] * 2, ["animal"] * 2)
    ).eval()


def features(steps):
    rows = torch.randn(2, steps, c.column_count(sightings=False))
    rows[..., len(c.NODE) - 1 : c.NODE_COLUMNS : len(c.NODE)] = 1
    return rows


def test_the_default_has_all_three_parts():
    net = network()
    assert (type(net.spatial), type(net.temporal), type(net.fusion)) == (GAT, Squeezeformer, FiLM)


def test_film_starts_as_scale_one_and_shift_zero():
    scale, shift = network().fusion.scale_and_shift(torch.randn(4, make_settings().context))
    assert (scale == 1).all() and (shift == 0).all()


@pytest.mark.parametrize("steps", [1, 20, 21])
@pytest.mark.parametrize("changes", [v for v in VARIANTS if "stgcn" not in v.get("spatial", "")], ids=str)
def test_padding_does_not_change_the_output(changes, steps):
    net, rows = network(**changes), features(32)
    valid = (torch.arange(32) < steps).expand(2, -1)
    torch.testing.assert_close(net(rows, IDS, valid)[:, :steps], net(rows[:, :steps], IDS), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("changes", VARIANTS, ids=str)
def test_every_weight_takes_part(changes):
    net = network(**changes)
    net(features(16), IDS).sum().backward()
    assert [name for name, weight in net.named_parameters() if weight.grad is None] == []


def test_an_absent_node_is_ignored_and_distance_matters():
    gat, nodes, xy, present = GAT(6, 4, 8, 2), torch.randn(1, 3, 6, 4), torch.randn(1, 3, 6, 2), torch.ones(1, 3, 6)
    present[..., 2] = 0
    before = gat(nodes, xy, present)
    nodes[:, :, 2], xy[:, :, 2] = 9, 9
    torch.testing.assert_close(gat(nodes, xy, present), before)
    assert (gat(nodes, xy * 3, present) - before).abs().max() > 1e-3


@pytest.mark.parametrize("loss", ["focal", "bce", "cross_entropy", "ohem"])
def test_an_unscored_action_gives_no_gradient(loss):
    logits, targets = torch.randn(2, 40, 3, requires_grad=True), torch.randint(0, 2, (2, 40, 3)).char() * 100
    targets[..., 1] = targets[0, :10] = UNSCORED
    masked_loss(logits, targets, torch.ones(3), make_settings(changes={"loss": loss})).backward()
    assert not logits.grad[targets == UNSCORED].any() and logits.grad[..., 0].any()


def test_focal_loss_has_its_textbook_value():
    settings = make_settings(changes={"loss": "focal", "focal_gamma": 2, "positive_weight": 12})
    p = torch.tensor([[[0.8], [0.3]]])
    loss = masked_loss(p.logit(), torch.tensor([[[100], [0]]]), torch.ones(1), settings)
    assert loss.item() == pytest.approx((12 * 0.2**2 * 0.22314 + 0.3**2 * 0.35667) / 2, rel=1e-3)
    common, rare = class_weights(torch.tensor([0.4, 0.01]))
    assert rare > 2 * common


def test_fine_tuning_matches_outputs_by_name():
    old, new, rows = network(), network(outputs=2), features(16)
    for weight in old.parameters():
        weight.data += 0.05 * torch.randn_like(weight)
    theirs, ours = (
        Vocabulary(["a", "b", "c"], [], ["x", "y"], ["1", "2"]),
        Vocabulary(["c", "d"], [], ["y", "z"], ["3", "4"]),
    )
    take_weights(new, ours, old.state_dict(), theirs)
    lab_y = torch.tensor([[1, 0, 0]] * 2)
    torch.testing.assert_close(new(rows, lab_y)[..., 0], old(rows, lab_y * 2)[..., 2])


@pytest.mark.parametrize("before", [False, True])
def test_fine_tuning_keeps_what_the_columns_that_both_read_contribute(before):
    old, new, names = network(sightings=before), network(sightings=not before), Vocabulary(list("abc"), [], [], [])
    old.mean.normal_()
    take_weights(new, names, old.state_dict(), names)
    rows = features(16)
    longer = torch.cat(
        [rows, (old.mean if before else torch.randn(len(c.COLUMNS)))[rows.shape[2] :].expand(2, 16, -1)], 2
    )
    torch.testing.assert_close(new(rows if before else longer, IDS * 0), old(longer if before else rows, IDS * 0))
