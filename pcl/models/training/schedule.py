"""How fast a training step learns."""

from pcl.config.recipes.schema import Member


def rate_factor(options: Member, step: int, steps_an_epoch: int) -> float:
    """The share of the learning rate at a step, counted from 0."""
    total = steps_an_epoch * options.epochs
    warmup = round(options.warmup * total)
    if step < warmup:
        return (step + 1) / warmup
    match options.schedule:
        case "constant":
            return 1.0
        case "linear":
            return (total - step) / max(1, total - warmup)
        case "stepwise":  # UTSA: a linear decay that moves only every `step_size` epochs
            epoch = step // steps_an_epoch
            return 1 - (epoch - epoch % options.step_size) / options.epochs
