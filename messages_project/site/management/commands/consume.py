import signal
from typing import Any

from django.core.management.base import CommandError

from messages_project.site.celery import start_waking
from messages_project.site.management.base import ServiceCommand
from publications import rabbitmq
from publications.ingress.consumer import Consumer


class Command(ServiceCommand):
    help = "Accept publications from RabbitMQ. Several may run at once."

    def handle(self, *args: Any, **options: Any) -> None:
        if not rabbitmq.is_configured():
            raise CommandError("Broker ingress needs RabbitMQ. Set CELERY_BROKER_URL to an amqp:// or amqps:// URL.")
        consumer = Consumer()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, consumer.stop)
        start_waking()
        consumer.run()
