"""Settings of a `deposit_types` job."""

from gossan.config.files import Settings


class DepositTypes(Settings):
    pass
