"""An archive in S3, or in any storage that speaks its protocol. boto3 finds the login and endpoint."""

from base64 import b64encode
from contextlib import closing
from functools import cached_property
from hashlib import md5
from typing import Any, Final

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from .destinations import Destination
from .segments import MAX_BYTES

_CONFIG: Final = Config(
    connect_timeout=2,  # A query may be waiting.
    read_timeout=5,
    retries={"mode": "standard", "total_max_attempts": 2},
    # Not every server knows the newer checksums. All know Content-MD5, and Object Lock needs one of them.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)


class Bucket(Destination):
    errors = BotoCoreError, ClientError, ValueError  # The last is for a malformed endpoint.

    def __init__(self, bucket: str, prefix: str) -> None:
        self.location = f"s3://{bucket}/{prefix}".rstrip("/")
        self._bucket, self._prefix = bucket, f"{prefix}/" if prefix else ""

    @cached_property
    def _client(self) -> Any:
        """Made when it is first used, since finding the login may take a call to another service."""
        return boto3.session.Session().client("s3", config=_CONFIG)

    def has(self, name: str) -> bool:
        with self._reporting("read"):
            try:
                self._client.head_object(Bucket=self._bucket, Key=self._prefix + name)
            except ClientError as error:
                if error.response["ResponseMetadata"]["HTTPStatusCode"] == 404:
                    return False
                raise
            return True

    def get(self, name: str) -> bytes | None:
        with self._reporting("read"):
            try:
                found = self._client.get_object(Bucket=self._bucket, Key=self._prefix + name)
            except self._client.exceptions.NoSuchKey:
                return None
            with closing(found["Body"]) as body:
                return bytes(body.read()) if found["ContentLength"] <= MAX_BYTES else b""

    def put(self, name: str, content: bytes) -> None:
        checksum = b64encode(md5(content, usedforsecurity=False).digest()).decode()
        with self._reporting("written"):
            key = self._prefix + name
            self._client.put_object(Bucket=self._bucket, Key=key, Body=content, ContentMD5=checksum)

    def names_in(self, folder: str) -> list[str]:
        prefix, keys = self._prefix + folder, []
        with self._reporting("read"):
            listing = self._client.get_paginator("list_objects_v2")
            for page in listing.paginate(Bucket=self._bucket, Prefix=prefix, Delimiter="/"):
                keys += [file["Key"] for file in page.get("Contents", ())]
                keys += [inner["Prefix"] for inner in page.get("CommonPrefixes", ())]
        return [key.removeprefix(prefix).rstrip("/") for key in keys]
