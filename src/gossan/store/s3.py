"""A client for S3, or for the compatible store that `AWS_ENDPOINT_URL` names."""

import logging
from typing import Any


def s3_client(keys: tuple[str, str] | None, timeout: float, attempts: int) -> Any:
    """Signs with these keys or with AWS's usual ones, and is anonymous where there are none."""
    import boto3
    from botocore import UNSIGNED
    from botocore.config import Config

    logging.getLogger("botocore").setLevel(logging.WARNING)  # below this it logs keys and tokens
    session = boto3.Session(*keys or ())
    config = Config(
        signature_version=None if session.get_credentials() else UNSIGNED,
        connect_timeout=timeout,
        read_timeout=timeout,
        retries={"mode": "standard", "total_max_attempts": attempts},
    )
    return session.client("s3", config=config)
