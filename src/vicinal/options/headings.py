"""The headings that `--help` and the manual list the options under."""

from enum import Enum


class Heading(Enum):
    """The headings are shown in this order."""

    USUAL = "Usual options"
    PREDICTING = "What to predict"
    READING = "Reading the tables"
    SPLIT = "Training, validation and test rows"
    SCORING = "Scores and predictions"
    FEATURES = "Features"
    NETWORK = "The network"
    ONE_MODEL = "Options of particular models"
    TRAINING = "Training"
    AUTOENCODER = "Training a GAE, when there is no MODEL"
    LIMITS = "Limits"
    RUNNING = "Running"
