"""Learning-rate schedules."""

from pcl.config.recipes.schema import Member


def compute_rate_factor(options: Member, step: int, steps_per_epoch: int) -> float:
    """Return the learning-rate multiplier at a step, counted from 0."""
    total = steps_per_epoch * options.epochs
    warmup = round(options.warmup * total)
    if step < warmup:
        return (step + 1) / warmup
    match options.schedule:
        case "constant":
            return 1.0
        case "linear":
            return (total - step) / max(1, total - warmup)
        case "stepwise":  # UTSA: a linear decay that moves only every `step_size` epochs
            epoch = step // steps_per_epoch
            return 1 - (epoch - epoch % options.step_size) / options.epochs
