import threading

import pytest

from fleetdiff.server import jobs


@pytest.fixture
def database_url(sqlite_url):
    return sqlite_url


def test_a_job_that_fails_or_hangs_stops_no_other_and_runs_again(context, caplog):
    release, third_try = threading.Event(), threading.Event()
    tries = []

    def fail(_):
        tries.append(1)
        if len(tries) == 3:
            third_try.set()
        raise ValueError("broken")

    with jobs.running(context, [jobs.Job("hangs", 0, lambda _: release.wait()), jobs.Job("fails", 0.001, fail)]):
        assert third_try.wait(60)
        release.set()

    assert "the job fails failed: broken" in caplog.text
    assert not {"hangs", "fails"} & {thread.name for thread in threading.enumerate()}


@pytest.mark.parametrize("job", jobs.JOBS, ids=lambda job: job.name)
def test_every_job_leaves_the_database_free_on_an_empty_service(context, job):
    job.run(context)
    assert context.db.engine.pool.checkedout() == 0
