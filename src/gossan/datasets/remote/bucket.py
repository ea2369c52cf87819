"""Objects in S3."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import PurePosixPath

from botocore import exceptions

from gossan.config.files import Url
from gossan.datasets.download_cache import CHUNK_BYTES
from gossan.datasets.remote import replies
from gossan.datasets.remote.replies import CutShortError, Deadline, FetchError, PassingError, Reply, SlowError, refusal
from gossan.store.s3 import s3_client


class Bucket:
    def __init__(self, url: Url, deadline_seconds: float) -> None:
        self._deadline_seconds = deadline_seconds
        self._name = url.host
        with _in_our_words():
            self._client = s3_client(url.login, replies.TIMEOUT_SECONDS, attempts=1 + replies.RETRIES)

    def close(self) -> None:
        self._client.close()

    def versions(self, prefix: str) -> dict[PurePosixPath, str]:
        with _in_our_words():
            pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=self._name, Prefix=prefix)
            listed = Deadline(self._deadline_seconds).wait_for(lambda: list(pages))
        objects = [each for page in listed for each in page.get("Contents", [])]
        return {PurePosixPath(each["Key"]): each["ETag"] for each in objects if not each["Key"].endswith("/")}

    @contextmanager
    def open(self, file: PurePosixPath, held: str) -> Iterator[Reply]:
        def chunks() -> Iterator[bytes]:
            with _in_our_words():
                yield from answer["Body"].iter_chunks(CHUNK_BYTES)

        deadline = Deadline(self._deadline_seconds)
        place = {"Bucket": self._name, "Key": str(file)}
        with _in_our_words():
            unchanged = held and deadline.wait_for(partial(self._client.head_object, **place))["ETag"] == held
            answer = {} if unchanged else deadline.wait_for(partial(self._client.get_object, **place))
        if unchanged:
            yield Reply(iter(()), held)
            return
        try:
            yield Reply(deadline.stream(chunks()), answer["ETag"], answer["ContentLength"])
        finally:
            if not deadline.passed:  # closing would wait for the read that was left behind
                answer["Body"].close()


@contextmanager
def _in_our_words() -> Iterator[None]:
    try:
        yield
    except exceptions.ClientError as error:
        answer = error.response["ResponseMetadata"]
        fault = refusal(answer["HTTPStatusCode"])
        if isinstance(fault, PassingError) and "retry-after" in answer["HTTPHeaders"]:
            raise SlowError("the server is busy, and asks to be called later") from None
        raise fault from None
    except (exceptions.IncompleteReadError, exceptions.ResponseStreamingError, exceptions.FlexibleChecksumError):
        raise CutShortError from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
        raise PassingError(f"the server cannot be reached: {type(error).__name__}") from None
    except (exceptions.BotoCoreError, ValueError) as error:
        fault = FetchError(type(error).__name__)
        fault.remedy = "Check the bucket's name and your AWS settings."
        raise fault from None
