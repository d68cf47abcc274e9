from django.apps import AppConfig

from messages_project.core.database.tables import APPEND, CHANGE, MANAGE, READ, Table


class SiteConfig(AppConfig):
    name = "messages_project.site"
    label = "messages_site"

    tables = {
        # Erasure clears a person from it, but cannot change who did what.
        "messages_site_auditrecord": Table(APPEND, "SELECT, INSERT, DELETE, UPDATE (person_id, changes)"),
        "messages_site_dismissal": Table(MANAGE, MANAGE),
        "messages_site_operatorzone": Table(MANAGE),
        "messages_site_secondfactor": Table(MANAGE),
        "messages_site_sessionmark": Table(CHANGE),
        "messages_site_signintries": Table(MANAGE),
        "messages_site_signon": Table(CHANGE),
        "messages_site_steptotal": Table(CHANGE),
        # Django's own tables.
        "auth_group": Table(MANAGE),
        "auth_group_permissions": Table(MANAGE),
        "auth_permission": Table(READ),
        "auth_user": Table(MANAGE),
        "auth_user_groups": Table(MANAGE),
        "auth_user_user_permissions": Table(MANAGE),
        "django_admin_log": Table(READ),
        "django_content_type": Table(READ),
        "django_migrations": Table(READ),
        "django_session": Table(MANAGE),
    }
