"""Format the counts that a service returns."""


class Counts:
    """Base class for a dataclass of counts. It prints like `3 new, 0 rejected`."""

    def __str__(self) -> str:
        return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in vars(self).items())
