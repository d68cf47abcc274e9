from functools import cached_property

from django.apps import AppConfig

from messages_project.core.database.tables import APPEND, CHANGE, MANAGE, READ, Table


class PublicationsConfig(AppConfig):
    name = "publications"

    @cached_property
    def tables(self) -> dict[str, Table]:
        from publications.content import BLANK_CONTENT

        # Of the ledger, maintenance may only blank content and end deliveries.
        return {
            "publications_activitycursor": Table(MANAGE),
            "publications_amended": Table(CHANGE),
            "publications_batch": Table(CHANGE),
            "publications_delivery": Table(CHANGE, "SELECT, UPDATE"),
            "publications_enrollment": Table(MANAGE, MANAGE, tenant="tenant"),
            "publications_feedhead": Table(CHANGE, CHANGE),
            "publications_file": Table(f"{APPEND}, UPDATE (kept_until)", MANAGE, tenant="tenant"),
            "publications_fileuse": Table(APPEND, MANAGE, tenant="publication__tenant"),
            "publications_grant": Table(MANAGE, MANAGE, tenant="tenant"),
            "publications_messagetemplate": Table(CHANGE, MANAGE, tenant="tenant"),
            "publications_mute": Table(MANAGE, MANAGE, person="person"),
            "publications_notification": Table(CHANGE),
            "publications_pendingcount": Table(f"{APPEND}, DELETE", APPEND),
            "publications_pendingrecord": Table(f"{APPEND}, DELETE", MANAGE, person="person"),
            "publications_provisionedtenant": Table(CHANGE, MANAGE, tenant="tenant"),
            "publications_prunedcount": Table(READ, CHANGE),
            "publications_prunedtotal": Table(READ, CHANGE),
            "publications_publication": Table(APPEND, f"SELECT, UPDATE (pruned_at, {', '.join(BLANK_CONTENT)})"),
            "publications_publisher": Table(CHANGE),
            "publications_receipt": Table(APPEND),
            "publications_record": Table(APPEND, MANAGE, person="person", tenant="tenant"),
            "publications_refusal": Table(CHANGE),
            "publications_skipped": Table(APPEND),
            "publications_statistic": Table(CHANGE),
            "publications_subscriber": Table(MANAGE),
            "publications_templateversion": Table(APPEND, MANAGE, tenant="template__tenant"),
            "publications_tenanttemplate": Table(CHANGE),
            "publications_token": Table(f"{APPEND}, UPDATE (revoked_at), DELETE"),
            "publications_tokenuse": Table(CHANGE),
            "publications_translation": Table(APPEND, "SELECT, UPDATE, DELETE"),
            "publications_watcher": Table(MANAGE, MANAGE, person="person"),
            "publications_wording": Table(APPEND, MANAGE, tenant="tenant"),
        }
