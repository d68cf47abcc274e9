import psycopg
import pytest

from messages_project.launcher.data_folder import DataFolder
from messages_project.launcher.postgres import BROKER, BROKER_DATABASE, Postgres
from tests.support.environment import postgres, scratch_folder
from tests.support.workers import in_background, until_someone_waits_for_a_lock

DECLARE = "SELECT pgmq.enable_notify_insert(queue_name => 'raced', throttle_interval_ms => 0)"


def test_two_processes_can_declare_a_queue_at_once(superuser):
    url = postgres.url(BROKER, BROKER_DATABASE)
    with psycopg.connect(url) as first, psycopg.connect(url, autocommit=True) as second:
        second.execute("SELECT pgmq.create('raced')")
        first.execute(DECLARE)
        racing = in_background(lambda: second.execute(DECLARE))
        until_someone_waits_for_a_lock()
        first.commit()
        racing.result(60)

        second.execute('LISTEN "pgmq.q_raced.INSERT"')
        first.execute("SELECT pgmq.send('raced', '{}')")
        first.commit()
        assert len(list(second.notifies(timeout=60, stop_after=1))) == 1


@pytest.mark.long
def test_wake_ups_that_an_earlier_run_left_are_gone_at_the_next_start():
    other = Postgres(DataFolder(scratch_folder()))
    with other.running(), psycopg.connect(other.url(BROKER, BROKER_DATABASE)) as broker:
        broker.execute("SELECT pgmq.create('left'), pgmq.send('left', '{}')")

    with other.running(), psycopg.connect(other.url(BROKER, BROKER_DATABASE)) as broker:
        assert broker.execute("SELECT count(*) FROM pgmq.q_left").fetchone() == (0,)
