"""The mathematics that training and scoring share: calibration, pooling, thresholds and intervals."""
