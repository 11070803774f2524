from schemas.settings import WorkerSettings
from triagem.options import with_settings
from worker.ops.logs import start_logging
from worker.ops.signals import stop_on_signal
from worker.stream.loop import run_worker


@with_settings
def command(settings: WorkerSettings) -> None:
    start_logging()
    run_worker(settings, stop_on_signal(settings.shutdown_seconds))
