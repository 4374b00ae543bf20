"""Choose the single model that predicts most like the average of all."""

from bayesift.posterior.choice.choose import Choice, least_loss, recommend
from bayesift.posterior.choice.losses import LogLoss, Loss, SquaredLoss, squared_loss

__all__ = ["Choice", "LogLoss", "Loss", "SquaredLoss", "least_loss", "recommend", "squared_loss"]
