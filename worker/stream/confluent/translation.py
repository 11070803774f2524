"""librdkafka's offsets and errors in our terms."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from worker.stream.client import Checkpoints, Offsets, StreamError, TransientError

DENIED = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
)
# What only an operator can mend. Kafka has far more ways to fail for a moment.
_LASTING = (
    *DENIED,
    KafkaError._INVALID_ARG,
    KafkaError._UNKNOWN_TOPIC,
    KafkaError._UNSUPPORTED_FEATURE,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.INVALID_RECORD,
    KafkaError.INVALID_TIMESTAMP,
    KafkaError.INVALID_TRANSACTION_TIMEOUT,
    KafkaError.POLICY_VIOLATION,
    KafkaError.UNSUPPORTED_VERSION,
)


def to_partitions(offsets: Offsets) -> list[TopicPartition]:
    return [TopicPartition(*partition, offset) for partition, offset in offsets.items()]


def to_commits(checkpoints: Checkpoints) -> list[TopicPartition]:
    return [TopicPartition(*partition, mark.offset, mark.metadata) for partition, mark in checkpoints.items()]


def to_offsets(partitions: Sequence[TopicPartition]) -> Offsets:
    return {(found.topic, found.partition): found.offset for found in partitions if found.offset >= 0}


def failure_to(action: str, error: KafkaError) -> StreamError:
    return (StreamError if error.code() in _LASTING else TransientError)(f"cannot {action}: {error.str()}")


@contextmanager
def attempt(action: str) -> Iterator[None]:
    try:
        yield
    except KafkaException as failure:
        raise failure_to(action, failure.args[0]) from None
    except SystemError as wrapper:
        # A fatal error that comes up between two callbacks is wrapped by the second, or dropped if that one logs.
        if not wrapper.__cause__:  # What lasts will come up again with a new client.
            raise TransientError(f"cannot {action}: the Kafka client failed, and only its log says why") from None
        cause: BaseException | None = wrapper
        while cause and not isinstance(cause, KafkaException):
            cause = cause.__cause__
        raise (failure_to(action, cause.args[0]) if cause else wrapper) from None
