"""The network and its losses."""

import pytest
import torch

from lib.config import Settings, make_settings
from lib.data.catalogue import Vocabulary
from lib.model import GAT, FiLM, Squeezeformer
from lib.pose import columns as c
from lib.training.assembly import build_network
from lib.training.loss import class_weights, masked_loss
from lib.training.members import Design, Start, take_weights
from lib.training.targets import UNSCORED

VARIANTS = [{}, {"graph_layers": 2, "blocks": 1}]
VARIANTS += [{"spatial": name} for name in ("mlp", "stgcn", "stgcn_free")]
VARIANTS += [{"temporal": name} for name in ("multiscale_cnn", "wavenet")]
VARIANTS += [{"fusion": name} for name in ("concatenation", "gated", "attention")]
IDS = torch.tensor([[1, 1, 2], [0, 0, 0]])


def inputs(nodes=("nose", "body_center", "tail_base"), flat=slice(40)):
    graph = tuple(column.name for column in c.node_columns(nodes))
    return c.Inputs(graph, tuple(column.name for column in c.animal_columns()[flat]))


def network(outputs=3, named=None, **changes):
    torch.manual_seed(0)
    vocabulary = Vocabulary(["action"] * outputs, [], ["lab"] * 2, ["animal"] * 2)
    return build_network(make_settings(changes=changes), named or inputs(), vocabulary).eval()


def features(steps):
    rows = torch.randn(2, steps, len(inputs().columns))
    rows[..., [column.name.endswith(".present") for column in inputs().columns]] = 1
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
    for weight in net.parameters():  # some start at 0, and so hide those before them
        weight.data += 0.05 * torch.randn_like(weight)
    net(features(16), IDS).square().sum().backward()
    assert [name for name, weight in net.named_parameters() if weight.grad is None or not weight.grad.any()] == []


def test_an_input_is_dropped_for_a_whole_window_and_only_in_training():
    net, given = network(input_dropout=0.5), []
    net.from_pair.register_forward_pre_hook(lambda _, arguments: given.append(arguments[0]))
    for is_training in (True, False):
        net.train(is_training)(features(16), IDS)
    in_training, in_prediction = (flat == 0 for flat in given)
    assert (in_training == in_training[:, :1]).all() and (in_training[0] != in_training[1]).any()
    assert not in_prediction.any()


def test_an_optional_input_that_is_not_there_stands_at_its_mean():
    flat = ("distance.agent.neck.agent.nose", "agent.length", "distance.agent.nose.target.nose")
    net, given = network(named=c.Inputs(inputs().graph, flat)), []
    rows = features(4)[..., : len(inputs().graph) + 3]
    net.from_pair.register_forward_pre_hook(lambda _, arguments: given.append(arguments[0]))
    net.mean += 3
    rows[..., -3:] = torch.tensor([0.0, 0.0, -1.0])
    net(rows, IDS)
    assert (given[0] == torch.tensor([0.0, -3.0, -4.0])).all()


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
    take_weights(new, Design(Settings(), inputs(), ours), old.state_dict(), Start([], inputs(), theirs))
    lab_y = torch.tensor([[1, 0, 0]] * 2)
    torch.testing.assert_close(new(rows, lab_y)[..., 0], old(rows, lab_y * 2)[..., 2])


def test_fine_tuning_matches_inputs_by_name_and_starts_new_ones_at_nothing():
    theirs, ours = inputs(), inputs(("tail_base", "nose", "body_center"), slice(60, None, -1))
    old, new, names = network(named=theirs), network(named=ours), Vocabulary(list("abc"), [], [], [])
    old.mean.normal_()
    take_weights(new, Design(Settings(), ours, names), old.state_dict(), Start([], theirs, names))
    rows = features(16)
    columns = [rows[..., theirs.stored[name]] if name in theirs.stored else torch.randn(2, 16) for name in ours.stored]
    torch.testing.assert_close(new(torch.stack(columns, -1), IDS * 0), old(rows, IDS * 0), atol=1e-4, rtol=1e-4)
