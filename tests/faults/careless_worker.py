"""Triagem, altered to commit before it flushes. The harness must catch it."""

import time

from triagem.cli import main
from worker.stream.delivery import AtLeastOnce, _checkpoints_after


def commit_first(self, records, messages):
    self.commit(_checkpoints_after(records, self._topic_ids))
    time.sleep(0.1)  # A broker on another machine is not as quick as one on loopback.
    self._producer.send(messages)


AtLeastOnce.deliver = commit_first
main()
