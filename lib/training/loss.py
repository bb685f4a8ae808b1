"""Losses over [B, T, actions], in which an unscored action counts for nothing."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..config import Settings
from ..model import MASKED
from .targets import FULL

HARD_SHARE = 0.25  # of the scored cells, which online hard example mining keeps


def class_weights(frequency: Tensor) -> Tensor:
    """From each action's share of the scored time: inverse log frequency, with a mean of 1."""
    weights = 1 / torch.log(1.1 + frequency)
    return weights / weights.mean()


def masked_loss(logits: Tensor, targets: Tensor, weights: Tensor, settings: Settings) -> Tensor:
    logits, scored, truth = logits.float(), targets >= 0, targets.clamp(min=0) / FULL
    if settings.loss == "cross_entropy":
        log_p = with_background(logits.masked_fill(~scored, MASKED)).log_softmax(-1)
        shares = torch.cat(
            [truth * weights * settings.positive_weight, (1 - truth.sum(-1, keepdim=True)).clamp(min=0)], -1
        )
        return -(shares * log_p).sum() / scored.sum().clamp(min=1)
    log_yes, log_no = F.logsigmoid(logits), F.logsigmoid(-logits)
    positive, negative = -truth * log_yes, -(1 - truth) * log_no
    if settings.loss == "focal":
        positive = positive * (settings.focal_gamma * log_no).exp() * weights * settings.positive_weight
        negative = negative * (settings.focal_gamma * log_yes).exp()
    cells = (positive + negative) * scored
    if settings.loss == "ohem":
        return cells.flatten().topk(max(int(HARD_SHARE * scored.sum()), 1)).values.mean()
    return cells.sum() / scored.sum().clamp(min=1)


def with_background(logits: Tensor) -> Tensor:
    """Append the logit of "no action", which is 0."""
    return F.pad(logits, (0, 1))


def to_probabilities(logits: Tensor, settings: Settings) -> Tensor:
    """[..., the scored actions] -> the same shape."""
    return with_background(logits).softmax(-1)[..., :-1] if settings.loss == "cross_entropy" else logits.sigmoid()
