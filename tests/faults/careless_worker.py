"""Triagem, altered to commit before it flushes. The harness must catch it."""

import time

from triagem.cli import main
from worker.jit.cache import use_cache

use_cache()  # Before compiled code is imported, or every restart would compile it again.

from worker.stream.delivery import AtLeastOnce, _checkpoints_after  # noqa: E402


def commit_first(self, batch):
    self.commit(_checkpoints_after(batch.records, self._topic_ids))
    time.sleep(0.1)  # A broker on another machine is not as quick as one on loopback.
    self._producer.send(self._outputs.messages(batch))
    return batch.counts()


AtLeastOnce.deliver = commit_first
main()
