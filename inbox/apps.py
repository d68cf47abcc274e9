from corsheaders.signals import check_request_enabled
from django.apps import AppConfig

from messages_project.core.database.tables import APPEND, CHANGE, MANAGE, Table


class InboxConfig(AppConfig):
    name = "inbox"

    tables = {
        "inbox_counter": Table(CHANGE, MANAGE, person="person"),
        "inbox_edit": Table(MANAGE, MANAGE, person="person"),
        "inbox_item": Table(CHANGE, MANAGE, person="person"),
        "inbox_signinlink": Table(MANAGE, MANAGE, person="person"),
        "inbox_summary": Table(APPEND, MANAGE, person="item__person"),
        "inbox_summaryentry": Table(CHANGE, MANAGE, person="item__person"),
        "inbox_thread": Table(MANAGE, MANAGE, person="person"),
    }

    def ready(self) -> None:
        from inbox.widget.cors import may_read

        check_request_enabled.connect(may_read)
