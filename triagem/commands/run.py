import sys

from schemas.errors import TriagemError
from schemas.settings import WorkerSettings
from triagem.options import with_settings
from worker.bundles.live import LiveBundles
from worker.jit.cache import compile_aside
from worker.ops.logs import start_logging
from worker.ops.signals import stop_on_signal
from worker.pipeline import Pipeline
from worker.stream.dry_run import dry_run
from worker.stream.loop import run_worker


@with_settings
def command(settings: WorkerSettings) -> None:
    compile_aside(lambda: _warm_up(settings))
    start_logging("text" if settings.dry_run and settings.log_format == "auto" else settings.log_format)
    if not settings.dry_run:
        run_worker(settings, stop_on_signal(settings.shutdown_seconds))
        return
    events, problems = dry_run(settings)
    sys.stdout.buffer.write(b"\n".join([*events, b""]))
    if problems:
        raise TriagemError("; ".join(problems))


def _warm_up(settings: WorkerSettings) -> None:
    bundles = LiveBundles.of(settings)
    Pipeline(settings, settings.plain_text).warm_up(bundles.classifier)
