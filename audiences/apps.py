from django.apps import AppConfig

from messages_project.core.database.tables import APPEND, CHANGE, MANAGE, Table


class AudiencesConfig(AppConfig):
    name = "audiences"

    tables = {
        "audiences_address": Table(MANAGE, MANAGE, person="person"),
        "audiences_directory": Table(CHANGE, CHANGE),
        "audiences_erasure": Table(APPEND, MANAGE, tenant="tenant"),
        "audiences_group": Table(MANAGE, MANAGE, tenant="tenant"),
        "audiences_issuer": Table(MANAGE),
        "audiences_membership": Table(MANAGE, MANAGE, person="person"),
        "audiences_observation": Table(CHANGE, MANAGE, tenant="tenant"),
        "audiences_operator": Table(MANAGE),
        "audiences_operator_tenants": Table(MANAGE),
        "audiences_person": Table(CHANGE, MANAGE, person="pk"),
        "audiences_provider": Table(MANAGE),
        "audiences_scimgroup": Table(MANAGE, MANAGE, tenant="tenant"),
        "audiences_scimuser": Table(CHANGE, MANAGE, person="person"),
        "audiences_suppression": Table(MANAGE, MANAGE, person="person"),
        "audiences_tenant": Table(CHANGE, "SELECT, UPDATE"),
    }
