"""What a service did, in numbers."""


class Counts:
    """The base of a dataclass of counts, which then reads like `3 new, 0 rejected`."""

    def __str__(self) -> str:
        return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in vars(self).items())
